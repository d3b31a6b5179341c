#include "core/boosting/checks.h"

#include <algorithm>
#include <cmath>

namespace classica::boosting {

void check_options(const Options& options, const Features& features) {
  const auto is_share = [](double share) { return share > 0 && share <= 1; };
  const size_t n_columns = features.n_columns();
  const double parameter = options.loss_parameter;
  require(n_columns > 0, "boosting needs at least one column");
  require(options.loss >= Loss::kSquared && options.loss <= Loss::kMulticlass, "unknown loss");
  require(options.loss == Loss::kMulticlass ? options.n_outputs >= 2 : options.n_outputs == 1,
          "only the multiclass loss has several outputs");
  if (options.loss == Loss::kHuber || options.loss == Loss::kQuantile) {
    require(parameter > 0 && parameter < 1, "the loss's quantile must be between 0 and 1");
  }
  require(options.loss != Loss::kTweedie || (parameter >= 1 && parameter <= 2),
          "Tweedie's power must be from 1 to 2");
  require(options.n_rounds > 0 && options.max_depth > 0 && options.max_leaves > 1 &&
              options.min_rows_leaf > 0 && options.min_rows_leaf <= INT32_MAX,
          "the limits on rounds, depth, leaves and rows must leave room for a split");
  require(options.max_bins >= 2 && options.max_bins <= 255, "max_bins must be from 2 to 255");
  require(options.learning_rate > 0 && std::isfinite(options.learning_rate) && options.l2 >= 0,
          "the learning rate must be positive, and the L2 penalty not negative");
  require(is_share(options.row_share) && is_share(options.tree_column_share) &&
              is_share(options.split_column_share),
          "a share of rows or columns must be above 0 and at most 1");
  require(options.directions.empty() || options.directions.size() == n_columns,
          "give one monotonic constraint for each column");
  for (size_t j = 0; j < options.directions.size(); ++j) {
    require(options.directions[j] == 0 || features.n_levels[j] == 0,
            "a categorical column has no order, so it cannot be monotonic");
  }
  for (const auto& set : options.interactions) {
    require(std::ranges::all_of(set, [&](uint32_t column) { return column < n_columns; }),
            "an interaction constraint names a column that the table lacks");
  }
}

void check_examples(const Examples& examples, const Options& options) {
  const Features& features = *examples.features;
  require(examples.size() > 0 && features.n_rows < size_t{1} << 31,
          "boosting takes from 1 to 2^31 - 1 rows");
  require(std::ranges::adjacent_find(examples.rows, std::greater_equal()) == examples.rows.end() &&
              examples.row(examples.size() - 1) < features.n_rows,
          "the rows to use must be ascending, and within the table");
  require(!features.is_sparse() || std::ranges::max(features.n_levels) == 0,
          "a sparse table cannot have categorical columns");
  require(!features.is_sparse() || !options.peers, "a distributed fit needs dense rows");

  double least = HUGE_VAL, most = -HUGE_VAL;
  bool is_finite = true, is_whole = true, is_weighted = true;
  const bool has_classes = options.loss >= Loss::kBinary;
  for (size_t i = 0; i < examples.size(); ++i) {
    const double y = examples.target(i), weight = examples.weight(i);
    least = std::min(least, y);
    most = std::max(most, y);
    is_finite &= std::abs(y) <= 1e145;
    is_whole &= !has_classes || y + 0x1p52 - 0x1p52 == y;
    is_weighted &= weight > 0 && weight < HUGE_VAL;
  }
  require(is_finite, "y must be finite, and within 1e145 so that its squares are. Rescale it.");
  require(is_weighted, "the weights of the rows in use must be positive and finite");
  if (has_classes) {
    require(is_whole && least >= 0 && most < std::max(2.0, static_cast<double>(options.n_outputs)),
            "the targets must be class numbers, from 0");
  } else if (options.loss == Loss::kTweedie && options.loss_parameter == 2) {
    require(least > 0,
            "The gamma loss needs y above zero in every row. For a target with zeros use "
            "loss='tweedie', and for one that can be negative, 'squared_error'.");
  } else if (options.loss == Loss::kTweedie) {
    require(least >= 0,
            "The Poisson and Tweedie losses need y that is never negative. Use "
            "loss='squared_error' for this target.");
  }
}

}  // namespace classica::boosting
