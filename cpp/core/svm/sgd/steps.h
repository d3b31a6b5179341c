#pragma once

#include "core/svm/rows.h"
#include "core/svm/sgd/options.h"

namespace classica::svm {

struct Example {
  int32_t row;
  double target, weight;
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

// The weights are scale * (weights + along_center * p m), so that a sparse step costs its non-zeros.
struct StepState {
  double* weights;
  double intercept;
  double steps;  // taken so far
  double scale, along_center, on_center;  // the last is m . (the unscaled weights)
  double rate_sum, loss_sum;
  // If not null, the sum of the weights over the steps is
  // weight_sums + scale_sum * (the unscaled weights) + sums_along_center * p m.
  double* weight_sums;
  double intercept_sum, scale_sum, sums_along_center;
};

struct SgdKernels {
  // Takes a step on each example, or stops early once the scale is tiny; returns the steps taken.
  // It may look at the next `ahead` examples.
  size_t (*run)(const Rows& rows, const StepPlan& plan, const Example* examples, size_t n,
                size_t ahead, StepState& state);
  double (*loss)(const LossShape& shape, double target, double score);
};

}  // namespace classica::svm
