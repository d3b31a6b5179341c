#include <algorithm>
#include <functional>

#include "bindings/arrays.h"
#include "core/neural/contrast.h"

namespace classica::bindings {
namespace {

template <class T>
const T* vector_of(const py::array& array, size_t size) {
  require(py::isinstance<py::array_t<T, py::array::c_style>>(array) &&
              static_cast<size_t>(array.size()) == size,
          "an array has the wrong type, order or size");
  return static_cast<const T*>(array.data());
}

template <class T>
T* writable(const py::array& array, size_t size) {
  require(array.writeable(), "expected a writable array");
  return const_cast<T*>(vector_of<T>(array, size));
}

py::array multiply(const Context& context, const py::array& left, const py::array& right,
                   const py::object& shift) {
  return with_float_type(right, [&]<class T>(T) -> py::array {
    product::Term<T> term{matrix_of<T>(left), matrix_of<T>(right)};
    const py::array origin = shift.is_none() ? right : py::array(shift);
    if (!shift.is_none()) term.shift = vector_of<T>(origin, term.left.columns);
    py::array_t<T> result({term.left.rows, term.right.columns});
    T* out = result.mutable_data();
    without_gil([&] { product::multiply(context, term, out); });
    return result;
  });
}

py::tuple propagate(const Context& context, const py::array& inputs, const py::array& weights,
                    const py::array& bias, bool logistic, bool with_means, const py::object& seed) {
  return with_float_type(weights, [&]<class T>(T) -> py::tuple {
    const product::Term<T> term{matrix_of<T>(inputs), matrix_of<T>(weights)};
    const size_t width = term.right.columns;
    neural::Units<T> units{vector_of<T>(bias, width), logistic, nullptr, nullptr, width, 0};
    const auto output = [&](bool wanted, T*& data) -> py::object {
      if (!wanted) return py::none();
      py::array_t<T> array({term.left.rows, width});
      data = array.mutable_data();
      return array;
    };
    const py::object means = output(with_means, units.means);
    const py::object draws = output(!seed.is_none(), units.draws);
    if (!seed.is_none()) units.seed = seed.cast<uint64_t>();
    without_gil([&] { neural::propagate(context, term, units); });
    return py::make_tuple(means, draws);
  });
}

py::array propagate_back(const Context& context, const py::array& slopes, const py::array& weights,
                         const py::array& means) {
  return with_float_type(weights, [&]<class T>(T) -> py::array {
    const product::Term<T> term{matrix_of<T>(slopes), matrix_of<T>(weights)};
    py::array_t<T> result({term.left.rows, term.right.columns});
    const T* at = vector_of<T>(means, result.size());
    T* out = result.mutable_data();
    without_gil([&] { neural::propagate_back(context, term, at, out); });
    return result;
  });
}

// The tuple keeps the array alive, so this may not be a converted copy.
py::array array_at(const py::tuple& items, size_t i) {
  require(py::isinstance<py::array>(items[i]), "expected an array");
  return py::array(items[i]);
}

// `state` has the weights, and then their moments.
template <class T>
neural::Step<T> step_of(const py::tuple& state, size_t rows, size_t width, double rate,
                        double momentum, double weight_decay) {
  const auto part = [&](size_t i) { return writable<T>(array_at(state, i), rows * width); };
  return {part(0),
          state.size() > 1 ? part(1) : nullptr,
          state.size() > 2 ? part(2) : nullptr,
          width,
          T(rate),
          T(momentum),
          T(weight_decay)};
}

void descend(const Context& context, const py::tuple& state, const py::array& left,
             const py::array& right, double rate, double momentum, double weight_decay) {
  with_float_type(right, [&]<class T>(T) {
    const product::Term<T> term{matrix_of<T>(left), matrix_of<T>(right)};
    const auto step =
        step_of<T>(state, term.left.rows, term.right.columns, rate, momentum, weight_decay);
    without_gil([&] { neural::descend(context, term, step); });
  });
}

// `source` is (matrix, positions), or (matrix, positions, origin, unit, clip).
template <class T>
neural::Rows<T> rows_of(const py::tuple& source, size_t& count) {
  count = array_at(source, 1).size();
  neural::Rows<T> rows{matrix_of<T>(array_at(source, 0)),
                       vector_of<int64_t>(array_at(source, 1), count), nullptr, nullptr, false};
  const size_t width = rows.matrix.columns;
  require(width == 1 || (width > 1 && rows.matrix.column_stride == 1), "expected contiguous rows");
  require(std::all_of(rows.positions, rows.positions + count,
                      [&](int64_t row) { return static_cast<size_t>(row) < rows.matrix.rows; }),
          "a row is out of range");
  if (source.size() > 2) {
    rows.origin = vector_of<T>(array_at(source, 2), width);
    rows.unit = vector_of<T>(array_at(source, 3), width);
    rows.clip = source[4].cast<bool>();
  }
  return rows;
}

py::array gather(const Context& context, const py::tuple& source) {
  return with_float_type(array_at(source, 0), [&]<class T>(T) -> py::array {
    size_t count = 0;
    const auto rows = rows_of<T>(source, count);
    py::array_t<T> result({count, rows.matrix.columns});
    T* out = result.mutable_data();
    without_gil([&] { neural::gather(context, rows, count, out); });
    return result;
  });
}

void contrast(const Context& context, const py::object& training, const py::tuple& source,
              const Array<int64_t>& borders, const Array<double>& rates, uint64_t seed) {
  const py::array chains = training.attr("chains");
  const py::tuple states = training.attr("states"), centres = training.attr("centres");
  with_float_type(chains, [&]<class T>(T) {
    size_t count = 0;
    const auto rows = rows_of<T>(source, count);
    const neural::Course course{span_of(borders), span_of(rates),
                                training.attr("n_gibbs_steps").cast<size_t>(),
                                training.attr("persistent").cast<bool>(), seed};
    const auto& cuts = course.borders;
    require(cuts.size() == course.rates.size() + 1 && cuts[0] == 0 &&
                static_cast<size_t>(cuts.back()) == count &&
                std::ranges::adjacent_find(cuts, std::greater_equal{}) == cuts.end(),
            "the batches must divide the rows");
    const size_t n_chains = matrix_of<T>(chains).rows, n_hidden = matrix_of<T>(chains).columns;
    require(n_chains > 0 && n_hidden > 0 && course.n_gibbs_steps > 0, "expected a Gibbs chain");
    const auto step = [&](size_t i, size_t height, size_t width, double decay) {
      const auto state = states[i].cast<py::tuple>();
      require(state.size() <= 2, "expected at most one moment");
      return step_of<T>(state, height, width, 0, training.attr("momentum").cast<double>(), decay);
    };
    const size_t n_visible = rows.matrix.columns;
    const neural::Machine<T> machine{
        step(0, n_visible, n_hidden, training.attr("weight_decay").cast<double>()),
        step(1, 1, n_visible, 0),
        step(2, 1, n_hidden, 0),
        training.attr("binary").cast<bool>(),
        vector_of<T>(array_at(centres, 0), n_visible),
        vector_of<T>(array_at(centres, 1), n_hidden),
        writable<T>(chains, n_chains * n_hidden),
        n_chains};
    without_gil([&] { neural::contrast(context, machine, rows, course); });
  });
}

}  // namespace

void bind_product(py::module_ module) { module.def("multiply", &multiply); }

void bind_neural(py::module_ module) {
  module.def("propagate", &propagate);
  module.def("propagate_back", &propagate_back);
  module.def("descend", &descend);
  module.def("gather", &gather);
  module.def("contrast", &contrast);
  module.attr("SECOND_MOMENT_MEMORY") = neural::kSecondMomentMemory;
}

}  // namespace classica::bindings
