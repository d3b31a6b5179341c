#include "bindings/arrays.h"
#include "core/neural/layer.h"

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

void descend(const Context& context, const py::array& weights, const py::tuple& moments,
             const py::tuple& gradient, double rate, double momentum, double weight_decay) {
  with_float_type(weights, [&]<class T>(T) {
    // The tuples keep the arrays alive, so none of these may be a converted copy.
    const auto array_at = [](const py::tuple& items, size_t i) {
      require(py::isinstance<py::array>(items[i]), "expected an array");
      return py::array(items[i]);
    };
    std::vector<product::Term<T>> terms;
    for (const py::handle item : gradient) {
      const auto term = item.cast<py::tuple>();
      terms.push_back({matrix_of<T>(array_at(term, 0)), matrix_of<T>(array_at(term, 1)),
                       term[2].cast<T>()});
    }
    require(!terms.empty(), "expected a gradient");
    const size_t width = terms[0].right.columns, size = terms[0].left.rows * width;
    const auto moment = [&](size_t i) {
      return i < moments.size() ? writable<T>(array_at(moments, i), size) : nullptr;
    };
    const neural::Step<T> step{
        writable<T>(weights, size), moment(0), moment(1), width, T(rate), T(momentum),
        T(weight_decay)};
    without_gil([&] { neural::descend<T>(context, terms, step); });
  });
}

}  // namespace

void bind_product(py::module_ module) { module.def("multiply", &multiply); }

void bind_neural(py::module_ module) {
  module.def("propagate", &propagate);
  module.def("descend", &descend);
  module.attr("SECOND_MOMENT_MEMORY") = neural::kSecondMomentMemory;
}

}  // namespace classica::bindings
