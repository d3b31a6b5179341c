#pragma once

// The vector code of SMO: the scan for violators, and the steps within a working set.

#include <cstddef>
#include <cstdint>

#include "core/svm/optimality.h"

namespace classica::svm {

constexpr size_t kLargestWorkingSet = 1024;

// Arrays of T are aligned and padded to `stride` with blocked points.
template <class T>
struct WorkingSet {
  size_t size, stride;
  const T* kernel;  // `size` rows
  double* multipliers;
  const double *lower, *upper;
  double epsilon;
  // Residuals, rises and falls are in units of `unit`, and the residuals are near zero.
  double unit;
  T *residuals, *rises, *falls, *diagonal;
};

template <class T>
struct StepKernels {
  // Steps until the violation is under `goal` units or `limit` steps are made; returns their
  // number.
  int64_t (*optimise)(const WorkingSet<T>& set, double goal, int64_t limit);
};

struct ScanKernels {
  // For each k below `groups`, the best of the points k, k + groups, ... by sign * (residual +
  // change): its value and its position. `n` and `groups` are multiples of 8.
  void (*best_of_groups)(const double* residuals, const double* changes, double sign, size_t n,
                         size_t groups, double* values, double* positions);

  // The number of points whose gain is below `least_cost` and whose cost is above `largest_gain`.
  size_t (*count_settled)(const double* residuals, const double* rises, const double* falls,
                          size_t n, double largest_gain, double least_cost);
};

}  // namespace classica::svm
