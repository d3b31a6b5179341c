#include "core/tree/forest.h"

#include <pybind11/stl.h>

#include "bindings/trees.h"
#include "core/tree/out_of_bag.h"

namespace classica::bindings {
namespace {

using namespace tree;

// Views a Python TrainingSet.
struct HeldTraining {
  explicit HeldTraining(const py::handle& training)
      : n_levels(training.attr("n_levels")),
        features(training.attr("data"), span_of(n_levels)),
        repeats(training.attr("repeats").cast<decltype(repeats)>()),
        factors(training.attr("factors").cast<decltype(factors)>()) {
    const size_t n_rows = features.view.n_rows;
    targets.criterion = static_cast<Criterion>(training.attr("criterion").cast<int>());
    targets.width = training.attr("width").cast<size_t>();
    if (targets.by_class()) {
      labels = training.attr("targets").cast<Array<int32_t>>();
    } else {
      responses = training.attr("targets").cast<Array<double>>();
    }
    targets.labels = data_or_null(labels, n_rows);
    targets.responses = data_or_null(responses, n_rows * targets.width);
    targets.repeats = data_or_null(repeats, n_rows);
    targets.factors = data_or_null(factors, n_rows);
  }

  Array<int32_t> n_levels;
  HeldFeatures features;
  std::optional<Array<uint32_t>> repeats;
  std::optional<Array<double>> factors, responses;
  std::optional<Array<int32_t>> labels;
  Targets targets;
};

py::list grow(const Context& context, py::handle given, const TreeOptions& options,
              const ForestOptions& forest) {
  const HeldTraining training(given);
  std::vector<Tree> trees = without_gil([&] {
    return grow_forest(context, training.features.view, training.targets, options, forest);
  });
  py::list result;
  for (Tree& tree : trees) result.append(to_python(std::move(tree)));
  return result;
}

py::tuple path(const Context& context, py::handle given, const TreeOptions& options,
               uint64_t seed) {
  const HeldTraining training(given);
  PruningPath result = without_gil([&] {
    return pruning_path(context, training.features.view, training.targets, options, seed);
  });
  return py::make_tuple(to_numpy(std::move(result.alphas)), to_numpy(std::move(result.impurities)));
}

template <auto kEstimate>
py::array out_of_bag(const Context& context, const HeldEnsemble& model, py::handle given,
                     const ForestOptions& forest) {
  const HeldTraining training(given);
  require(std::ranges::equal(model.ensemble.n_levels(), training.features.view.n_levels) &&
              model.ensemble.width() == training.targets.width,
          "these are not the forest's training rows");
  return to_numpy(without_gil([&] {
    return kEstimate(context, model.ensemble, training.features.view, training.targets, forest);
  }));
}

}  // namespace

void bind_forest(py::module_ module) {
  py::class_<TreeOptions>(module, "TreeOptions")
      .def(py::init())
      .def_readwrite("max_depth", &TreeOptions::max_depth)
      .def_readwrite("max_leaves", &TreeOptions::max_leaves)
      .def_readwrite("min_rows_split", &TreeOptions::min_rows_split)
      .def_readwrite("min_rows_leaf", &TreeOptions::min_rows_leaf)
      .def_readwrite("min_weight_share_leaf", &TreeOptions::min_weight_share_leaf)
      .def_readwrite("min_gain", &TreeOptions::min_gain)
      .def_readwrite("pruning_alpha", &TreeOptions::pruning_alpha)
      .def_readwrite("features_per_split", &TreeOptions::features_per_split)
      .def_readwrite("max_buckets", &TreeOptions::max_buckets)
      .def_readwrite("random_cuts", &TreeOptions::random_cuts)
      .def_readwrite("keep_row_counts", &TreeOptions::keep_row_counts)
      .def_readwrite("keep_drawn_targets", &TreeOptions::keep_drawn_targets);
  py::class_<ForestOptions>(module, "ForestOptions")
      .def(py::init<size_t, size_t, double, uint64_t>(), py::arg("n_trees"), py::arg("first_tree"),
           py::arg("n_draws"), py::arg("seed"))
      .def_readwrite("balance_samples", &ForestOptions::balance_samples);
  module.def("grow_forest", &grow);
  module.def("pruning_path", &path);
  module.def("out_of_bag_predictions", &out_of_bag<out_of_bag_predictions>);
  module.def("out_of_bag_importances", &out_of_bag<out_of_bag_importances>);
}

}  // namespace classica::bindings
