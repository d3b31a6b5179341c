#include <algorithm>

#include "bindings/trees.h"
#include "core/explain/sweep.h"
#include "core/explain/tree_shap.h"

namespace classica::bindings {
namespace {

py::tuple tree_shap(const Context& context, const HeldEnsemble& model, const py::list& trees,
                    const py::object& data, size_t first_output) {
  const tree::Ensemble& ensemble = model.ensemble;
  require(trees.size() == ensemble.trees().size() && first_output < ensemble.n_outputs(),
          "the trees and the ensemble disagree");
  std::vector<Array<tree::NodeStats>> held;
  std::vector<const tree::NodeStats*> stats;
  for (size_t t = 0; t < trees.size(); ++t) {
    const auto weights = span_of(held.emplace_back(trees[t].attr("stats")));
    require(weights.size() == ensemble.trees()[t].nodes.size(), "a tree lacks its weights");
    stats.push_back(weights.data());
  }
  const HeldFeatures features(data, ensemble.n_levels());
  py::array_t<double> values(
      {features.view.n_rows, features.view.n_columns(), ensemble.n_outputs() - first_output});
  const std::span out(values.mutable_data(), values.size());
  std::vector<double> means = without_gil([&] {
    std::ranges::fill(out, 0);
    return explain::tree_shap(context, ensemble, stats, features.view, first_output, out.data());
  });
  for (size_t k = 0; k < means.size(); ++k) means[k] += model.start[first_output + k];
  return py::make_tuple(values, to_numpy(std::move(means)));
}

explain::Grid grid_of(const Array<uint32_t>& columns, const Array<double>& values,
                      const Features& features) {
  const explain::Grid grid{span_of(columns), span_of(values)};
  require(values.ndim() == 2 && values.size() > 0 && values.shape(0) == columns.size() &&
              std::ranges::max(grid.features) < features.n_columns(),
          "the grid and the columns disagree");
  return grid;
}

py::array sweep_rows(const Context& context, const HeldEnsemble& model, const py::object& data,
                     const Array<uint32_t>& columns, const Array<double>& values) {
  const HeldFeatures features(data, model.ensemble.n_levels());
  const explain::Grid grid = grid_of(columns, values, features.view);
  const size_t n_outputs = model.start.size(), n_pairs = features.view.n_rows * grid.n_points();
  py::array_t<double> sums({features.view.n_rows, grid.n_points(), n_outputs});
  double* out = sums.mutable_data();
  without_gil([&] {
    for (size_t k = 0; k < n_outputs; ++k) {
      for (size_t i = 0; i < n_pairs; ++i) out[i * n_outputs + k] = model.start[k];
    }
    explain::sweep_rows(context, model.ensemble, features.view, grid, out);
  });
  return sums;
}

py::array sweep_means(const Context& context, const HeldEnsemble& model, const py::object& data,
                      const Array<uint32_t>& columns, const Array<double>& values) {
  const HeldFeatures features(data, model.ensemble.n_levels());
  const explain::Grid grid = grid_of(columns, values, features.view);
  std::vector<double> sums = without_gil(
      [&] { return explain::sweep_totals(context, model.ensemble, features.view, grid); });
  for (size_t i = 0; i < sums.size(); ++i) {
    sums[i] =
        model.start[i % model.start.size()] + sums[i] / static_cast<double>(features.view.n_rows);
  }
  return to_numpy(std::move(sums), {grid.n_points(), model.start.size()});
}

}  // namespace

void bind_explain(py::module_ module) {
  module.def("tree_shap", &tree_shap);
  module.def("sweep_rows", &sweep_rows);
  module.def("sweep_means", &sweep_means);
}

}  // namespace classica::bindings
