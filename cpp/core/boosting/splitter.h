#pragma once

#include <cmath>

#include "core/boosting/histogram.h"

namespace classica::boosting {

// The rules for one tree's splits, in the integer units of its Packing.
struct SplitRules {
  double l2;
  int64_t min_rows;
  int hessian_shift;
  int64_t count_mask;
  // What splitting on pure noise gains for each degree of freedom, and a row's mean Hessian.
  double noise_gain, row_hessian;

  int64_t count(Sums sums) const { return sums.mass & count_mask; }
  double hessian(Sums sums) const { return static_cast<double>(sums.mass >> hessian_shift); }
  double step(Sums sums) const {
    return sums.mass ? -static_cast<double>(sums.gradient) / (hessian(sums) + l2) : 0;
  }
};

// The range that monotonic constraints leave for a node's steps.
struct Bounds {
  double low = -HUGE_VAL, high = HUGE_VAL;
};

struct Split {
  double gain = 0;  // 0 for no split
  uint32_t feature = 0;
  Sums left;
  uint32_t last_left_bin = 0;  // for ordered bins
  bool saw_missing = false;
  BinSet right_bins;

  // Of equal gains the first feature wins, however the features are stored.
  bool beats(const Split& other) const {
    return gain > other.gain || (gain == other.gain && feature < other.feature);
  }
};

// Finds the best split in a histogram. Each thread has its own.
class Splitter {
 public:
  Splitter(std::span<const Feature> features, const Slabs& slabs, std::span<const int> directions);

  // `allowed` has a flag for each column, or is null to allow all.
  Split best(const Slab& slab, Histogram histogram, const SplitRules& rules, Bounds bounds,
             const uint8_t* allowed);

 private:
  struct Search;
  void try_ordered(Search& search, uint32_t f, Histogram bins);
  void try_levels(Search& search, uint32_t f, Histogram bins);
  Split describe_ordered(const Search& search, Histogram bins) const;

  std::span<const Feature> features_;
  const Slabs& slabs_;
  std::span<const int> directions_;
  Buffer<double> scores_, best_scores_;  // by cut
  Buffer<int64_t> sorted_;
};

// The cuts of cumulative bins: cut c sends bins 0 to c left, and `also_left` too.
struct Cuts {
  const int64_t *gradients, *masses;
  size_t size;
  Sums also_left, total;
  Bounds bounds;
  int direction;
};

struct SplitKernels {
  // Writes each cut's score, twice the fall in loss from its two steps, or minus infinity if it
  // breaks a rule. Returns the highest.
  double (*score_cuts)(const Cuts& cuts, const SplitRules& rules, double* scores);
};

}  // namespace classica::boosting
