#include <algorithm>

#include "bindings/arrays.h"
#include "core/linear/family.h"
#include "core/linear/pass.h"

namespace classica::bindings {
namespace {

using namespace linear;

template <class Enum>
Enum named(std::span<const char* const> names, const std::string& name) {
  const auto found = std::ranges::find(names, name);
  if (found == names.end()) throw InvalidInput("unknown option " + name);
  return static_cast<Enum>(found - names.begin());
}

// A design, with the Python objects that own its data.
class BoundDesign {
 public:
  // `dense` has 1-D and 2-D arrays. `blocks` has tuples, each a kind of block and its arguments.
  BoundDesign(size_t rows, const py::list& dense, const py::list& blocks, const py::list& splines)
      : rows_(rows), design(rows, columns_of(dense), blocks_of(blocks), splines_of(splines)) {}

  // One value for each row and output, or null for None.
  const double* per_row(const py::object& values, size_t outputs = 1) const {
    if (values.is_none()) return nullptr;
    require(Array<double>::check_(values), "expected a contiguous array of float64");
    const auto array = py::reinterpret_borrow<Array<double>>(values);
    require(static_cast<size_t>(array.size()) == rows_ * outputs, "expected a value for each row");
    return array.data();
  }

  size_t outputs_of(const Array<double>& coefs) const {
    require(coefs.ndim() == 2 && static_cast<size_t>(coefs.shape(1)) == design.width(),
            "expected a coefficient for each column");
    return coefs.shape(0);
  }

 private:
  void append_columns(const py::array& array, std::vector<DenseColumn>& columns) {
    require(array.ndim() >= 1 && array.ndim() <= 2 && static_cast<size_t>(array.shape(0)) == rows_,
            "expected a value for each row");
    const bool is_float32 = with_float_type(array, [](auto zero) { return sizeof(zero) == 4; });
    const auto* data = static_cast<const char*>(array.data());
    const py::ssize_t count = array.ndim() == 2 ? array.shape(1) : 1;
    const py::ssize_t down = array.strides(0) / array.itemsize(),
                      across = array.strides(array.ndim() - 1);
    for (py::ssize_t j = 0; j < count; ++j)
      columns.push_back({data + j * across, down, is_float32});
    owners_.append(array);
  }

  std::vector<DenseColumn> columns_of(const py::list& arrays) {
    std::vector<DenseColumn> columns;
    for (const py::handle array : arrays) append_columns(array.cast<py::array>(), columns);
    return columns;
  }

  DenseColumn column_of(const py::object& array) {
    std::vector<DenseColumn> columns;
    append_columns(array.cast<py::array>(), columns);
    require(columns.size() == 1, "expected one column");
    return columns[0];
  }

  // Each is (margins, codes or None, levels, factor or None); a margin is (x, knots, pieces).
  std::vector<Spline> splines_of(const py::list& descriptions) {
    std::vector<Spline> splines;
    for (const py::handle description : descriptions) {
      const auto given = description.cast<py::tuple>();
      Spline spline{{}, {}, given[2].cast<uint16_t>(), per_row(given[3])};
      if (spline.levels > 0) spline.codes = column_of(given[1]);
      for (const py::handle item : given[0]) {
        const auto margin = item.cast<py::tuple>();
        const auto knots = margin[1].cast<Array<double>>(),
                   pieces = margin[2].cast<Array<double>>();
        require(
            knots.size() >= 2 && knots.size() <= 1000 && pieces.size() == 16 * (knots.size() + 1),
            "expected a polynomial for each piece of a spline");
        owners_.append(py::make_tuple(given, knots, pieces));
        spline.margins.push_back(
            {column_of(margin[0]), knots.data(), span_of(knots).size(), pieces.data()});
      }
      require(!spline.margins.empty() && spline.margins.size() <= 3,
              "expected one to three margins");
      splines.push_back(std::move(spline));
    }
    return splines;
  }

  std::unique_ptr<Block> block_of(const py::tuple& block) {
    const auto kind = block[0].cast<std::string>();
    owners_.append(block);
    if (kind == "coded") {
      return coded_block(column_of(block[1]), block[2].cast<uint32_t>(), per_row(block[3]));
    }
    require(kind == "sparse", "unknown kind of block");
    return with_float_type(block[1].attr("data").cast<py::array>(), [&]<class T>(T) {
      const auto matrix = std::make_shared<Sparse<T>>(block[1]);
      require(matrix->view.rows == rows_, "expected a value for each row");
      matrices_.push_back(matrix);
      return sparse_block(matrix->view);
    });
  }

  std::vector<std::unique_ptr<Block>> blocks_of(const py::list& descriptions) {
    std::vector<std::unique_ptr<Block>> blocks;
    for (const py::handle block : descriptions) blocks.push_back(block_of(block.cast<py::tuple>()));
    return blocks;
  }

  size_t rows_;
  py::list owners_;
  std::vector<std::shared_ptr<void>> matrices_;

 public:
  Design design;
};

py::tuple to_python(Sums&& sums, size_t width) {
  const size_t vectors = sums.products.size() / width, grams = sums.grams.size() / width / width;
  return py::make_tuple(to_numpy(std::move(sums.totals)),
                        to_numpy(std::move(sums.products), {vectors, width}),
                        to_numpy(std::move(sums.grams), {grams, width, width}));
}

py::tuple entries_of(const BoundDesign& self, size_t first, size_t count) {
  require(first <= self.design.rows() && count <= self.design.rows() - first, "no such rows");
  EntryReader reader;
  const auto [starts, indices, values] = reader.read(self.design, first, count);
  const py::ssize_t size = starts[count] - starts[0];
  return py::make_tuple(py::array_t<double>(size, values + starts[0]),
                        py::array_t<int32_t>(size, indices + starts[0]),
                        py::array_t<int64_t>(static_cast<py::ssize_t>(count) + 1, starts));
}

void bind_design(py::module_& module) {
  py::class_<BoundDesign>(module, "Design")
      .def(py::init<size_t, const py::list&, const py::list&, const py::list&>())
      .def("entries", &entries_of)
      .def("set_shift",
           [](BoundDesign& self, const Array<double>& shift) {
             require(span_of(shift).size() == self.design.dense_width(),
                     "expected a shift for each column");
             self.design.set_shift(shift.data());
           })
      .def("medians",
           [](const BoundDesign& self, const Array<int64_t>& rows) {
             for (const size_t row : span_of(rows))
               require(row < self.design.rows(), "no such row");
             return to_numpy(self.design.medians(rows.data(), rows.size()));
           })
      .def("columns",
           [](const BoundDesign& self, const Array<int64_t>& positions) {
             for (const size_t j : span_of(positions))
               require(j < self.design.dense_width(), "no such column");
             const size_t count = positions.size();
             return to_numpy(self.design.columns(positions.data(), count),
                             {count, self.design.rows()});
           })
      .def("predict",
           [](const BoundDesign& self, const Context& context, const Array<double>& coefs) {
             const size_t outputs = self.outputs_of(coefs);
             const double* values = coefs.data();
             return to_numpy(
                 without_gil([&] { return predict(context, self.design, values, outputs); }),
                 {self.design.rows(), outputs});
           })
      .def("cross_products",
           [](const BoundDesign& self, const Context& context, const py::object& weights,
              const Array<double>& vectors, bool with_gram, bool float32_products) {
             const size_t count = vectors.shape(0);
             const double *w = self.per_row(weights), *v = self.per_row(vectors, count);
             return to_python(without_gil([&] {
                                return cross_products(context, self.design, w, v, count, with_gram,
                                                      float32_products);
                              }),
                              self.design.width());
           })
      .def("column_sums",
           [](const BoundDesign& self, const Context& context, const py::object& weights,
              const std::string& kind) {
             const auto transform = named<Transform>(kTransformNames, kind);
             const double* w = self.per_row(weights);
             return to_numpy(without_gil(
                 [&] { return column_sums(context, self.design, w, transform).products; }));
           })
      .def("measure", [](const BoundDesign& self, const Context& context, const Family& family,
                         const Array<double>& y, const py::object& weights,
                         const py::object& offset, const Array<double>& coefs,
                         bool with_information) {
        const size_t outputs = self.outputs_of(coefs);
        require(outputs > 0, "expected an output");
        const size_t responses = family.distribution == Distribution::kMultinomial ? 1 : outputs;
        const Observed observed{self.per_row(y, responses), self.per_row(weights),
                                self.per_row(offset)};
        const double* values = coefs.data();
        return to_python(without_gil([&] {
                           return measure(context, self.design, family, observed, values, outputs,
                                          with_information);
                         }),
                         self.design.width());
      });
}

Family family_of(const std::string& distribution, const std::string& link, double parameter,
                 bool observed) {
  return {named<Distribution>(kDistributionNames, distribution), named<Link>(kLinkNames, link),
          parameter, observed};
}

}  // namespace

void bind_linear_solvers(py::module_& module);

void bind_linear(py::module_ module) {
  py::class_<Family>(module, "Family")
      .def(py::init(&family_of))
      .def("describe", [](const Family& family, const Array<double>& y, const Array<double>& eta) {
        require(y.size() == eta.size(), "expected a response for each predictor");
        const size_t n = y.size();
        Buffer<double> out(kDescribed * n);
        describe(family, y.data(), eta.data(), n, out.data());
        return to_numpy(std::move(out), {kDescribed, n});
      });
  bind_design(module);
  bind_linear_solvers(module);
}

}  // namespace classica::bindings
