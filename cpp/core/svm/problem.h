#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

namespace classica::svm {

// One classification or regression, in the form that every solver takes. Each row has one signed
// multiplier, the score is f(x) = sum_i beta_i K(x_i, x) + b, and the dual problem is
//
//   maximise sum_i (beta_i target_i - epsilon |beta_i|) - |f|^2 / 2
//   subject to lower(i) <= beta_i <= upper(i) and sum_i beta_i = 0.
struct Problem {
  std::vector<int32_t> rows;    // those of positive weight
  std::vector<double> targets;  // 1 or -1 in a classification
  std::vector<double> costs;    // C times the weight
  bool classifies = false;
  bool hard_margin = false;  // the costs are 1, and bound nothing
  double epsilon = 0;

  size_t size() const { return rows.size(); }

  void add(size_t row, double target, double cost) {
    rows.push_back(static_cast<int32_t>(row));
    targets.push_back(target);
    costs.push_back(cost);
  }

  double bound(size_t i) const { return hard_margin ? 1e300 : costs[i]; }
  double lower(size_t i) const { return classifies && targets[i] > 0 ? 0 : -bound(i); }
  double upper(size_t i) const { return classifies && targets[i] < 0 ? 0 : bound(i); }

  // The unit of the targets: 1 in a classification, else their standard deviation if that is not 0.
  double target_scale() const;
  double target_mean() const;
};

// The rows of positive weight. Null weights are ones, and null targets are zeros.
Problem weighted_problem(size_t n_rows, const double* targets, const double* weights, double cost,
                         double epsilon);

enum class Outcome : int32_t { kConverged, kIterationLimit, kNotSeparable };

struct Solution {
  std::vector<double> multipliers;  // one for each row of the problem
  std::vector<double> weights;      // one for each column, from the linear solvers only
  double intercept = 0;
  double squared_norm = 0;  // |f|^2; the margin is 2 / |f| wide
  int64_t iterations = 0;
  Outcome outcome = Outcome::kConverged;
};

}  // namespace classica::svm
