#pragma once

#include "core/svm/rows.h"
#include "core/svm/sgd/options.h"

namespace classica::svm {

// The most steps in one call of the kernel.
constexpr size_t kMostSteps = 256;

// One model's targets, by row: the values, or else 1 for the label `positive` and -1 for others.
struct StepTargets {
  const double* values;
  const int32_t* labels;
  int32_t positive;
  const double* weights;  // null for ones
};

// Every loss but the logistic one is the integral of clip(excess / softness, 0, cap). The excess is
// threshold - target * score if one_sided, else |target - score| - threshold.
struct LossShape {
  bool logistic, one_sided;
  double threshold, softness, cap;
};

// Of a sparse row x, with m the centre and p the rates: x . (p m) and (x - m) . (p (x - m)).
struct SparseNorms {
  double on_center, squared;
};

// What stays the same from step to step. Arrays by column are aligned and padded.
struct StepPlan {
  LossShape loss;
  Schedule schedule;
  bool implicit;
  double eta0, decay, horizon;
  double shrinkage;  // the part of the L2 penalty, times the rate, that every column has
  const double *center, *rates;
  double intercept_rate;
  const SparseNorms* norms;  // by row
  double center_squared;     // m . (p m)
};

// The weights are scale * (weights + along_center * p m), so that a sparse step costs its
// non-zeros.
struct StepState {
  double* weights;
  double intercept;
  double steps;                           // taken so far
  double scale, along_center, on_center;  // the last is m . (the unscaled weights)
  double rate_sum, loss_sum;
  // If not null, the sum of the weights over the steps is
  // weight_sums + scale_sum * (the unscaled weights) + sums_along_center * p m.
  double* weight_sums;
  double intercept_sum, scale_sum, sums_along_center;
};

// The rows to step on. The kernel prefetches among the `known` rows from `rows` on.
struct StepOrder {
  const int32_t* rows;
  size_t count, known;
};

// Both take at most kMostSteps rows.
struct SgdKernels {
  // Takes a step on each row, or stops early once the scale is tiny; returns the steps taken.
  size_t (*run)(const Rows& rows, const StepTargets& targets, const StepPlan& plan, StepOrder order,
                StepState& state);
  // The weighted sum of the rows' losses.
  double (*total_loss)(const LossShape& shape, const StepTargets& targets, const int32_t* which,
                       const double* scores, size_t n);
};

}  // namespace classica::svm
