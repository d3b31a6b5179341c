#pragma once

#include <cstdint>

namespace classica::svm {

enum class SgdLoss {
  kHinge,
  kSquaredHinge,
  kModifiedHuber,
  kPerceptron,
  kLog,
  kSquared,
  kHuber,
  kEpsilonInsensitive,
  kSquaredEpsilonInsensitive
};

// kAuto scales each column's step by its spread, and takes implicit steps, which cannot overshoot
// (Toulis and Airoldi 2017). The others are scikit-learn's.
enum class Schedule { kAuto, kConstant, kOptimal, kInverseScaling, kAdaptive };

// The objective is the mean weighted loss + l1 |w|_1 + l2 |w|^2 / 2.
struct SgdOptions {
  SgdLoss loss = SgdLoss::kHinge;
  double epsilon = 0.1;
  double l1 = 0, l2 = 1e-4;
  bool fit_intercept = true;

  Schedule schedule = Schedule::kAuto;
  double eta0 = 1;           // for kOptimal, the step is 1 / (1 / eta0 + decay * t)
  double decay = 0;          // for kInverseScaling, the step is eta0 / t^decay
  double average_from = -1;  // the first step in the average, counting from 1; negative for none

  int64_t max_epochs = 1000;
  // Stop after `patience` epochs that improve on the best by less than this; negative for never.
  double tolerance = 1e-3;
  int patience = 5;
  bool shuffle = true;
  uint64_t seed = 0;
};

}  // namespace classica::svm
