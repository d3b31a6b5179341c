#pragma once

#include <cstdint>
#include <limits>

namespace classica::svm {

// A linear SVM minimises |w|^2 / 2, or |w|_1, plus the rows' losses times their costs. The
// intercept is not penalised.
struct LinearOptions {
  bool squared = false;     // whether the hinge or epsilon-insensitive loss is squared
  bool l1_penalty = false;  // needs a squared loss
  double tolerance = 1e-6;  // on the duality gap, as a share of the objective
  // Also on how far any row's score may be from where its multiplier says that it is.
  double violation = std::numeric_limits<double>::infinity();
  int64_t max_iterations = 1000;
};

}  // namespace classica::svm
