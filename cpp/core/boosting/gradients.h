#pragma once

#include <cstddef>

#include "core/boosting/packing.h"
#include "core/boosting/problem.h"

namespace classica::boosting {

// A run of rows. Each array has room for a whole vector after its last row.
struct GradientRows {
  static constexpr size_t kMost = 1024;

  Loss loss;
  double parameter;           // the quantile, Huber's limit, Tweedie's power, or the class
  double reported_parameter;  // Huber's limit in the reported loss, or the factor on the Hessian
  size_t size;
  const double *targets, *scores;
  const double *repeats, *factors;  // or null
  const double* log_totals;         // for kMulticlass: the log of the sum of exp(score)
  int64_t *words, *second_words;
};

struct GradientKernels {
  // Writes each row's packed gradient and Hessian.
  GradientStats (*derive)(const GradientRows& rows, const Packing& packing);
  // The scores of class k start at scores[k * stride].
  void (*log_totals)(const double* scores, size_t stride, size_t n_classes, size_t n, double* out);
};

}  // namespace classica::boosting
