#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "core/data/features.h"

namespace classica::boosting {

// kTweedie covers Poisson (power 1) and gamma (power 2). kAbsolute is twice kQuantile at one half.
enum class Loss { kSquared, kAbsolute, kHuber, kQuantile, kTweedie, kBinary, kMulticlass };

struct Peers;

struct Options {
  Loss loss = Loss::kSquared;
  double loss_parameter = 0;  // the quantile, Huber's share of inliers, or Tweedie's power
  size_t n_outputs = 1;       // the classes, for kMulticlass

  size_t n_rounds = 100;
  size_t first_round = 0;  // above 0 in a warm start
  double learning_rate = 0.1;
  size_t patience = 0;   // stop after this many rounds with no better validation loss; 0 never
  double tolerance = 0;  // the share of the loss that counts as better

  int max_depth = INT32_MAX;
  size_t max_leaves = SIZE_MAX;
  size_t min_rows_leaf = 20;
  int64_t min_rows_split = 2;
  double l2 = 1;
  size_t max_bins = 255;

  double row_share = 1, tree_column_share = 1, split_column_share = 1;
  uint64_t seed = 0;

  std::vector<int> directions;  // by column: 1 rising, -1 falling, 0 free; or empty
  // Sets of columns. A branch uses the columns of one set only. Empty for no constraint.
  std::vector<std::vector<uint32_t>> interactions;

  const Peers* peers = nullptr;  // for a fit whose rows are shared out; see peers.h
};

// Rows with their targets. Each array is by row of `features`, and all but `targets` may be null.
struct Examples {
  const Features* features = nullptr;
  std::span<const uint32_t> rows;   // ascending: the rows to use, or empty for all
  const double* targets = nullptr;  // numbers, or class codes
  // A row stands for `repeats` rows, each of weight `factors`. Both are positive in the rows used.
  const uint32_t* repeats = nullptr;
  const double* factors = nullptr;
  const double* offsets = nullptr;  // rows by outputs: scores that the new trees add to

  size_t size() const { return rows.empty() ? features->n_rows : rows.size(); }
  size_t row(size_t i) const { return rows.empty() ? i : rows[i]; }

  // These three take a position among the rows used.
  double target(size_t i) const { return targets[row(i)]; }
  double count(size_t i) const { return repeats ? repeats[row(i)] : 1; }
  double weight(size_t i) const { return factors ? factors[row(i)] * count(i) : count(i); }
};

}  // namespace classica::boosting
