#pragma once

#include "core/svm/optimality.h"
#include "core/svm/rows.h"

namespace classica::svm {

// All that one step reads about a row, side by side.
struct DualRow {
  int32_t row, position;
  double target, multiplier, lower, upper;
  double softness;            // the loss's own curvature in the multiplier
  double squared, on_center;  // as in RowNorms
};

// With v the multipliers' sum of raw rows and S their sum, the weights are v - S m. The intercept
// is anchor + stiffness * S: the method of multipliers for the constraint S = 0.
struct DualState {
  double* sums;  // v
  double total, sums_on_center, center_squared;
  double anchor, stiffness, epsilon;
};

struct DualSweep {
  size_t kept;
  double violation;  // the largest
  double gain;       // of the dual objective
};

struct DualKernels {
  // Steps on each row, and moves to the front those that are not held at a bound by over `slack`.
  DualSweep (*sweep)(const Rows& rows, DualRow* order, size_t n, double slack, DualState& state);
};

}  // namespace classica::svm
