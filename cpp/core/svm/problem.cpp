#include "core/svm/problem.h"

#include <cmath>

#include "core/runtime/errors.h"

namespace classica::svm {

double Problem::target_mean() const {
  double sum = 0, total = 0;
  for (size_t i = 0; i < size(); ++i) {
    sum += costs[i] * (targets[i] - targets[0]);
    total += costs[i];
  }
  return targets[0] + sum / total;
}

double Problem::target_scale() const {
  if (classifies) return 1;
  const double mean = target_mean();
  double squares = 0, total = 0;
  for (size_t i = 0; i < size(); ++i) {
    squares += costs[i] * (targets[i] - mean) * (targets[i] - mean);
    total += costs[i];
  }
  return squares > 0 ? std::sqrt(squares / total) : 1;
}

Problem weighted_problem(size_t n_rows, const double* targets, const double* weights, double cost,
                         double epsilon) {
  Problem problem;
  problem.epsilon = epsilon;
  problem.rows.reserve(n_rows);
  problem.targets.reserve(n_rows);
  problem.costs.reserve(n_rows);
  for (size_t i = 0; i < n_rows; ++i) {
    const double row_cost = weights ? cost * weights[i] : cost;
    if (row_cost > 0) problem.add(i, targets ? targets[i] : 0, row_cost);
  }
  require(problem.size() > 0, "no row has a positive weight");
  return problem;
}

}  // namespace classica::svm
