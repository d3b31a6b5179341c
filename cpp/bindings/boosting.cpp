#include <pybind11/stl.h>

#include "bindings/trees.h"
#include "core/boosting/boost.h"
#include "core/boosting/peers.h"
#include "core/boosting/probabilities.h"

namespace classica::bindings {
namespace {

using namespace boosting;

// Views a Python Examples.
class HeldExamples {
 public:
  HeldExamples(const py::handle& given, std::span<const int32_t> n_levels, size_t n_outputs)
      : features_(given.attr("data"), n_levels),
        rows_(given.attr("rows")),
        targets_(given.attr("targets")),
        repeats_(given.attr("repeats").cast<decltype(repeats_)>()),
        factors_(given.attr("factors").cast<decltype(factors_)>()),
        offsets_(given.attr("offsets").cast<decltype(offsets_)>()) {
    const size_t n_rows = features_.view.n_rows;
    view = {&features_.view,
            span_of(rows_),
            data_or_null(std::optional(targets_), n_rows),
            data_or_null(repeats_, n_rows),
            data_or_null(factors_, n_rows),
            data_or_null(offsets_, n_rows * n_outputs)};
  }

  Examples view;

 private:
  HeldFeatures features_;
  Array<uint32_t> rows_;
  Array<double> targets_;
  std::optional<Array<uint32_t>> repeats_;
  std::optional<Array<double>> factors_, offsets_;
};

// Calls the methods `add` and `gather` of a Python object, each from an array to an array.
Peers peers_through(py::handle link) {
  const auto add = [link](std::span<int64_t> values) {
    const py::gil_scoped_acquire held;
    const Array<int64_t> sums = link.attr("add")(Array<int64_t>(values.size(), values.data()));
    require(static_cast<size_t>(sums.size()) == values.size(), "the peers disagree");
    std::ranges::copy(span_of(sums), values.begin());
  };
  const auto gather = [link](std::span<const double> values) {
    const py::gil_scoped_acquire held;
    const Array<double> all = link.attr("gather")(Array<double>(values.size(), values.data()));
    require(static_cast<size_t>(all.size()) >= values.size(), "the peers disagree");
    return std::vector(all.data(), all.data() + all.size());
  };
  return {add, gather};
}

py::tuple fit(const Context& context, py::handle training, py::handle validation,
              const Array<int32_t>& n_levels, Options options, py::handle link) {
  const Peers peers = peers_through(link);
  if (!link.is_none()) options.peers = &peers;
  const HeldExamples taught(training, span_of(n_levels), options.n_outputs);
  std::optional<HeldExamples> held_out;
  if (!validation.is_none()) held_out.emplace(validation, span_of(n_levels), options.n_outputs);
  Boosted result = without_gil(
      [&] { return boost(context, taught.view, held_out ? &held_out->view : nullptr, options); });
  py::list trees;
  for (tree::Tree& tree : result.trees) trees.append(to_python(std::move(tree)));
  return py::make_tuple(to_numpy(std::move(result.start)), trees,
                        to_numpy(std::move(result.training_loss)),
                        to_numpy(std::move(result.validation_loss)));
}

py::array probabilities(const Context& context, const Array<double>& logits) {
  require(logits.ndim() == 2 && logits.shape(1) > 0, "expected rows by logits");
  const size_t n_rows = logits.shape(0), n_logits = logits.shape(1);
  py::array_t<double> result({n_rows, std::max<size_t>(2, n_logits)});
  double* out = result.mutable_data();
  without_gil([&] { to_probabilities(context, logits.data(), n_rows, n_logits, out); });
  return result;
}

// One constructor in place of a property for each field keeps the module small.
Options make_options(const py::kwargs& given) {
  Options options;
  const auto read = [&]<class T>(const char* name, T& field) {
    if (!given[name].is_none()) field = given[name].cast<T>();
  };
  options.loss = static_cast<Loss>(given["loss"].cast<int>());
  read("loss_parameter", options.loss_parameter);
  read("n_outputs", options.n_outputs);
  read("n_rounds", options.n_rounds);
  read("first_round", options.first_round);
  read("learning_rate", options.learning_rate);
  read("patience", options.patience);
  read("tolerance", options.tolerance);
  read("max_depth", options.max_depth);
  read("max_leaves", options.max_leaves);
  read("min_rows_leaf", options.min_rows_leaf);
  read("min_rows_split", options.min_rows_split);
  read("l2", options.l2);
  read("max_bins", options.max_bins);
  read("row_share", options.row_share);
  read("tree_column_share", options.tree_column_share);
  read("split_column_share", options.split_column_share);
  read("seed", options.seed);
  read("directions", options.directions);
  read("interactions", options.interactions);
  return options;
}

}  // namespace

void bind_boosting(py::module_ module) {
  py::class_<Options>(module, "Options").def(py::init(&make_options));
  module.def("boost", &fit);
  module.def("probabilities", &probabilities);
}

}  // namespace classica::bindings
