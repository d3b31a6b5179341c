#include <numeric>

#include "bindings/arrays.h"
#include "core/linear/gram_descent.h"
#include "core/linear/sparse_descent.h"

namespace classica::bindings {
namespace {

using namespace linear;

// The independent columns, first come first kept, and the lower factor of their Gram matrix.
py::tuple factor_in_order(const Context& context, const Array<double>& gram) {
  require(gram.ndim() == 2 && gram.shape(0) == gram.shape(1), "expected a square matrix");
  std::vector<size_t> columns(gram.shape(0));
  std::iota(columns.begin(), columns.end(), 0);
  std::vector<const double*> rows(columns.size());
  for (const size_t j : columns) rows[j] = gram.data() + j * columns.size();
  Cholesky factor;
  without_gil([&] { return factor.append(context, {rows.data()}, columns); });
  const size_t rank = factor.members().size();
  std::vector<double> lower(rank * rank);
  for (size_t i = 0; i < rank; ++i) std::ranges::copy(factor.row(i), &lower[i * rank]);
  return py::make_tuple(
      to_numpy(std::vector<int64_t>(factor.members().begin(), factor.members().end())),
      to_numpy(std::move(lower), {rank, rank}));
}

py::tuple to_python(std::vector<double> coefs, const Outcome& outcome) {
  return py::make_tuple(to_numpy(std::move(coefs)), outcome.gap, outcome.sweeps, outcome.converged);
}

py::tuple solve_sparse(const Context& context, const py::object& transposed,
                       const Array<double>& means, const Array<double>& y,
                       const ElasticNetOptions& options, const Array<double>& start) {
  const Sparse<double> columns(transposed);
  require(span_of(means).size() == columns.view.rows && start.size() == means.size() &&
              span_of(y).size() == columns.view.columns,
          "the sizes disagree");
  std::vector<double> coefs(start.data(), start.data() + start.size());
  const double *mean_values = means.data(), *targets = y.data();
  const Outcome outcome = without_gil([&] {
    return descend_sparse(context, columns.view, mean_values, targets, options, coefs.data());
  });
  return to_python(std::move(coefs), outcome);
}

}  // namespace

void bind_linear_solvers(py::module_& module) {
  module.def("factor_in_order", &factor_in_order);
  module.def("descend_sparse", &solve_sparse);
  py::class_<ElasticNetOptions>(module, "ElasticNetOptions")
      .def(py::init<double, double, bool, double, int64_t>());
  py::class_<GramDescent>(module, "GramDescent")
      .def(py::init<double>())
      .def("add_columns",
           [](GramDescent& self, const Array<double>& gram, const Array<double>& moments) {
             const size_t count = moments.size();
             require(span_of(gram).size() == count * (self.coefs().size() + count),
                     "the sizes disagree");
             self.add_columns(gram.data(), span_of(moments));
           })
      .def("start_from",
           [](GramDescent& self, const Array<double>& coefs) {
             require(span_of(coefs).size() == self.coefs().size(), "the sizes disagree");
             self.start_from(coefs.data());
           })
      .def("solve",
           [](GramDescent& self, const Context& context, const ElasticNetOptions& options) {
             const Outcome outcome = without_gil([&] { return self.solve(context, options); });
             return to_python(self.coefs(), outcome);
           });
}

}  // namespace classica::bindings
