#pragma once

#include <algorithm>
#include <cmath>

#include "core/svm/problem.h"

namespace classica::svm {

// The rows' losses, and their part of the duality gap. The rest of the gap is the squared distance
// between the weights and the multipliers' sum of rows, halved.
struct Gap {
  double loss = 0, gap = 0;

  // `residual` is the row's target less its score.
  void add(const Problem& problem, bool squared, size_t i, double residual, double multiplier) {
    const double cost = problem.costs[i];
    const double error = problem.classifies ? problem.targets[i] * residual : std::abs(residual);
    const double excess = std::max(error - problem.epsilon, 0.0);
    const double own = cost * (squared ? excess * excess : excess);
    loss += own;
    gap += own - multiplier * residual + problem.epsilon * std::abs(multiplier);
    if (squared) gap += multiplier * multiplier / (4 * cost);
  }
};

}  // namespace classica::svm
