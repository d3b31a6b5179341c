// Trees, forests and boosting.

#include <cmath>
#include <optional>

#include "capi/model.h"
#include "core/boosting/boost.h"
#include "core/boosting/probabilities.h"
#include "core/tree/forest.h"
#include "core/tree/predict/ensemble.h"

namespace classica::capi {
namespace {

using Link = TreeParts::Link;

std::vector<tree::TreeView> views_of(const std::vector<tree::Tree>& trees) {
  std::vector<tree::TreeView> views(trees.size());
  for (size_t t = 0; t < trees.size(); ++t) views[t] = trees[t].view();
  return views;
}

class TreeModel : public Model {
 public:
  TreeModel(const Context& context, TreeParts parts)
      : parts_(std::move(parts)),
        ensemble_(context, views_of(parts_.trees), parts_.n_levels, parts_.width,
                  parts_.start.size()) {
    const size_t n_sums = parts_.start.size(), n_classes = parts_.n_classes;
    require(parts_.link == Link::kLogits ? n_classes == std::max<size_t>(n_sums, 2)
                                         : n_classes == 0 || n_classes == n_sums,
            "the classes and the trees disagree");
    info.n_columns = parts_.n_levels.size();
    info.n_classes = n_classes;
    info.n_outputs = n_classes ? 1 : n_sums;
    info.n_scores = parts_.link == Link::kMean ? 0 : n_sums;
    has_probabilities = true;
  }

  void predict(const Matrix& X, int n_jobs, Output output, double* out) const override {
    const size_t n_rows = X.rows(), n_sums = parts_.start.size();
    Cells room(n_rows * n_sums);
    double* sums = room.data();
    for (size_t i = 0; i < n_rows; ++i) {
      for (size_t k = 0; k < n_sums; ++k) sums[i * n_sums + k] = parts_.start[k];
    }
    if (n_rows <= kFewRows) {
      Cells row(X.columns() + 1);
      for (size_t i = 0; i < n_rows; ++i) {
        X.read_row(i, row.data() + 1, Missing::kAllowed);
        ensemble_.add_prediction(row.data(), sums + i * n_sums);
      }
    } else {
      const Context context(n_jobs);
      X.check_values(context, Missing::kAllowed);
      ensemble_.add_predictions(context, X.features(parts_.n_levels), sums);
    }
    read_sums(n_jobs, sums, n_rows, output, out);
  }

 private:
  void read_sums(int n_jobs, double* sums, size_t n_rows, Output output, double* out) const {
    const size_t n_sums = parts_.start.size(), n = n_rows * n_sums;
    if (output == Output::kScores) {
      std::copy_n(sums, n, out);
    } else if (output == Output::kPrediction && parts_.n_classes > 0) {
      for (size_t i = 0; i < n_rows; ++i) {
        out[i] = parts_.n_classes == 1 ? 0 : winner(sums + i * n_sums, n_sums);
      }
    } else if (parts_.link == Link::kLogits) {
      for (size_t at = 0; at < n; ++at) sums[at] /= parts_.divisor;
      boosting::to_probabilities(Context(n_jobs), sums, n_rows, n_sums, out);
    } else {
      for (size_t at = 0; at < n; ++at) {
        out[at] = parts_.link == Link::kExp ? std::exp(sums[at]) : sums[at] / parts_.divisor;
      }
    }
  }

  TreeParts parts_;
  tree::Ensemble ensemble_;
};

// Weights as the tree cores take them. Whole ones are repeats of rows, and others are factors.
struct RowWeights {
  explicit RowWeights(const Training& training) {
    const std::vector<double>& weights = training.weights;
    bool are_whole = true, are_ones = true;
    for (size_t i = 0; i < training.X.rows(); ++i) {
      const double weight = training.weight(i);
      total += weight;
      n_present += weight > 0;
      are_whole &= weight == std::floor(weight);
      are_ones &= weight == 1;
    }
    if (are_ones) return;
    if (are_whole && total < 0x1p31) {
      repeats.resize(weights.size());
      for (size_t i = 0; i < weights.size(); ++i) repeats[i] = static_cast<uint32_t>(weights[i]);
    } else {
      factors = weights;
    }
  }

  // Whole weights that average more than 10 are taken for survey weights, as in Python.
  bool are_counts() const { return !repeats.empty() && total <= 10 * n_present; }
  double n_rows() const { return are_counts() ? total : n_present; }

  std::vector<uint32_t> repeats;
  std::vector<double> factors;
  double total = 0, n_present = 0;
};

template <class T>
const T* data_or_null(const std::vector<T>& values) {
  return values.empty() ? nullptr : values.data();
}

tree::Criterion criterion_for(const Training& training, size_t width, int64_t given) {
  using tree::Criterion;
  const bool classifies = training.n_classes > 0;
  if (given == CLASSICA_GINI_OR_SQUARED_ERROR) {
    return classifies ? Criterion::kGini : Criterion::kSquaredError;
  }
  require(given == (classifies ? CLASSICA_ENTROPY : CLASSICA_POISSON_DEVIANCE),
          "criterion must be the default, CLASSICA_ENTROPY in a classification, or "
          "CLASSICA_POISSON_DEVIANCE in a regression");
  if (classifies) return Criterion::kEntropy;
  std::vector<double> totals(width);
  for (size_t at = 0; at < training.y.size(); ++at) {
    if (training.weight(at / width) == 0) continue;
    totals[at % width] += non_negative(training.y[at], "for the Poisson criterion, each y");
  }
  for (const double total : totals) positive(total, "for the Poisson criterion, the sum of y");
  return Criterion::kPoisson;
}

tree::TreeOptions tree_options(const classica_forest_options& given, const Training& training) {
  const size_t d = training.X.columns();
  const size_t usual = training.n_classes ? static_cast<size_t>(std::sqrt(d)) : d;
  return {.max_depth = whole_or_none(given.max_depth, "max_depth", 1, SIZE_MAX),
          .max_leaves = whole_or_none(given.max_leaf_nodes, "max_leaf_nodes", 2, 0),
          .min_rows_split = whole(given.min_samples_split, "min_samples_split", 2),
          .min_rows_leaf = whole(given.min_samples_leaf, "min_samples_leaf", 1),
          .min_gain = non_negative(given.min_impurity_decrease, "min_impurity_decrease"),
          .pruning_alpha = non_negative(given.ccp_alpha, "ccp_alpha"),
          .features_per_split = given.max_features == CLASSICA_AUTO
                                    ? usual
                                    : whole_or_none(given.max_features, "max_features", 1, d),
          .max_buckets = whole_or_none(given.max_bins, "max_bins", 2, 0) * !given.random_cuts,
          .random_cuts = flag(given.random_cuts, "random_cuts")};
}

// Rows for boosting. Factors average 1, so that their unit is immaterial.
struct BoostingRows {
  BoostingRows(const Training& training, std::span<const int32_t> n_levels)
      : features(training.X.features(n_levels)), weights(training) {
    training.X.check_values(training.context, Missing::kAllowed);
    if (!weights.repeats.empty() && !weights.are_counts()) {
      weights.repeats.clear();
      weights.factors = training.weights;
    }
    for (double& factor : weights.factors) factor = factor / weights.total * weights.n_present;
    for (uint32_t i = 0; weights.n_present < features.n_rows && i < features.n_rows; ++i) {
      if (training.weights[i] > 0) used.push_back(i);
    }
    examples = {&features, used, training.y.data(), data_or_null(weights.repeats),
                data_or_null(weights.factors)};
  }

  Features features;
  RowWeights weights;
  std::vector<uint32_t> used;
  boosting::Examples examples;
};

// The core checks the real numbers.
boosting::Options boosting_options(const classica_boosting_options& given, size_t n_classes,
                                   double n_rows) {
  using boosting::Loss;
  boosting::Options options;
  options.loss = static_cast<Loss>(whole(given.loss, "loss", 0, n_classes ? 0 : CLASSICA_TWEEDIE));
  if (n_classes) options.loss = n_classes == 2 ? Loss::kBinary : Loss::kMulticlass;
  if (given.loss >= CLASSICA_HUBER) {
    options.loss_parameter = given.loss == CLASSICA_TWEEDIE ? given.power : given.alpha;
  }
  options.n_outputs = n_classes > 2 ? n_classes : 1;
  options.n_rounds = whole(given.n_estimators, "n_estimators", 1);
  options.learning_rate = given.learning_rate;
  options.patience = whole(given.n_iter_no_change, "n_iter_no_change", 1);
  require(given.tol >= 0 && given.tol < 1, "tol must be from 0 to under 1");
  options.tolerance = given.tol;
  options.max_depth = static_cast<int>(whole_or_none(given.max_depth, "max_depth", 1, INT32_MAX));
  options.max_leaves = whole_or_none(given.max_leaf_nodes, "max_leaf_nodes", 2, SIZE_MAX);
  options.min_rows_leaf = given.min_samples_leaf == CLASSICA_AUTO
                              ? static_cast<size_t>(std::clamp(n_rows / 20, 1.0, 20.0))
                              : whole(given.min_samples_leaf, "min_samples_leaf", 1);
  options.l2 = non_negative(given.l2_regularization, "l2_regularization");
  options.max_bins = whole(given.max_bins, "max_bins", 2, 255);
  options.row_share = given.subsample;
  options.tree_column_share = given.colsample_bytree;
  return options;
}

constexpr unsigned kTreeParts = Training::kWeights | Training::kTargets | Training::kLevels;

}  // namespace

Owned tree_model(const Context& context, TreeParts parts) {
  return std::make_unique<TreeModel>(context, std::move(parts));
}

Owned fit_forest(const classica_training* given, const classica_forest_options* chosen) {
  const classica_forest_options options = options_or(chosen, classica_forest_defaults());
  const Training training(given, kTreeParts | Training::kSeveralTargets);
  training.X.check_values(training.context, Missing::kAllowed);
  const RowWeights weights(training);
  const size_t n_classes = training.n_classes;
  const size_t width = n_classes ? n_classes : training.y.size() / training.X.rows();
  const tree::Targets targets{criterion_for(training, width, options.criterion),
                              width,
                              data_or_null(training.labels),
                              n_classes ? nullptr : training.y.data(),
                              data_or_null(weights.repeats),
                              data_or_null(weights.factors)};
  tree::ForestOptions forest{.n_trees = whole(options.n_estimators, "n_estimators", 1, 1 << 24),
                             .seed = training.seed};
  if (flag(options.bootstrap, "bootstrap")) {
    const auto usual = static_cast<size_t>(weights.n_rows());
    forest.n_draws =
        static_cast<double>(whole_or_none(options.max_samples, "max_samples", 1, usual));
  }
  require(options.bootstrap || !options.max_samples, "max_samples needs bootstrap");
  return tree_model(training.context,
                    {tree::grow_forest(training.context, training.X.features(training.n_levels),
                                       targets, tree_options(options, training), forest),
                     training.n_levels, width, n_classes, std::vector<double>(width),
                     static_cast<double>(forest.n_trees), Link::kMean});
}

Owned fit_boosting(const classica_training* given, const classica_training* held_out,
                   const classica_boosting_options* chosen) {
  const Training training(given, kTreeParts);
  training.require_two_classes();
  const BoostingRows rows(training, training.n_levels);
  boosting::Options options = boosting_options(options_or(chosen, classica_boosting_defaults()),
                                               training.n_classes, rows.weights.n_rows());
  options.seed = training.seed;

  std::optional<Training> validation;
  std::optional<BoostingRows> validation_rows;
  if (held_out) {
    classica_training parts = classica_training_on(sized(held_out, "validation").X);
    parts.y = held_out->y;
    parts.weights = held_out->weights;
    parts.n_jobs = given->n_jobs;
    require(parts.X.n_columns == given->X.n_columns, "the validation rows differ in width");
    validation_rows.emplace(validation.emplace(&parts, kTreeParts), training.n_levels);
  }
  boosting::Boosted fit =
      boosting::boost(training.context, rows.examples,
                      validation_rows ? &validation_rows->examples : nullptr, options);
  const Link link = training.n_classes                         ? Link::kLogits
                    : options.loss == boosting::Loss::kTweedie ? Link::kExp
                                                               : Link::kIdentity;
  return tree_model(training.context, {std::move(fit.trees), training.n_levels, 1,
                                       training.n_classes, std::move(fit.start), 1, link});
}

}  // namespace classica::capi
