#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>

#include "core/tree/grow/cuts.h"

namespace classica::tree {

enum class Criterion { kGini, kEntropy, kSquaredError, kPoisson };

// What a tree learns to predict. Arrays are by row.
struct Targets {
  Criterion criterion = Criterion::kGini;
  size_t width = 1;                   // classes or outputs
  const int32_t* labels = nullptr;    // below `width`
  const double* responses = nullptr;  // rows by `width`
  // A row's weight is repeats times factors; either may be null. Only repeats count as rows.
  const uint32_t* repeats = nullptr;
  const double* factors = nullptr;

  bool by_class() const {
    return criterion == Criterion::kGini || criterion == Criterion::kEntropy;
  }

  double weight(const Sample& sample) const {
    return factors ? factors[sample.row] * sample.draws : sample.draws;
  }
  // A row that the bootstrap drew twice is still one row.
  uint32_t rows(const Sample& sample) const {
    return repeats ? std::min(sample.draws, repeats[sample.row]) : 1;
  }
  double response(const Sample& sample, size_t output) const {
    return output == 0 ? sample.target : responses[sample.row * width + output];
  }
};

struct TreeOptions {
  size_t max_depth = SIZE_MAX;
  size_t max_leaves = 0;  // if not 0, the best splits are made first
  size_t min_rows_split = 2, min_rows_leaf = 1;
  double min_weight_share_leaf = 0;
  double min_gain = 0;       // for each unit of the tree's weight
  double pruning_alpha = 0;  // likewise
  size_t features_per_split = SIZE_MAX;
  size_t max_buckets = 0;    // if not 0, large nodes try at most this many cuts of a feature
  bool random_cuts = false;  // try one random cut of each feature
  bool keep_row_counts = false, keep_drawn_targets = false;
};

}  // namespace classica::tree
