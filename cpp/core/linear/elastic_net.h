#pragma once

// The problem that both coordinate descent solvers share:
//
//   minimise |y - X b|^2 / 2 + l1 |b|_1 + l2 |b|^2 / 2

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <span>

namespace classica::linear {

struct ElasticNetOptions {
  double l1, l2;
  bool positive;     // keep each coefficient at zero or above
  double tolerance;  // of the duality gap, as a share of the objective
  int64_t max_sweeps;
};

struct Outcome {
  double gap;
  int64_t sweeps;
  bool converged;
};

// The best value of one coefficient, given x'(y - X b) and x'x.
inline double coordinate_minimum(double coef, double gradient, double square,
                                 const ElasticNetOptions& options) {
  const double pull = gradient + square * coef;
  const double excess = (options.positive ? pull : std::abs(pull)) - options.l1;
  return excess > 0 && square > 0 ? std::copysign(excess, pull) / (square + options.l2) : 0;
}

// The duality gap, from the residual sum of squares and X'(y - X b). It takes the better of two
// dual points: the residual itself, and the residual shrunk until it is feasible for the lasso
// that has the ridge as extra rows. Both are sums of terms that vanish at the optimum.
//
// `squares` has each x'x, and `total` is y'y. They bound the rounding error of the gradient, and
// what is within that error counts as optimal.
inline Outcome judge(std::span<const double> coefs, const double* gradient, const double* squares,
                     double residual, double total, const ElasticNetOptions& options) {
  const double l1 = options.l1, l2 = options.l2;
  double lengths = std::sqrt(total), absolute = 0, square = 0;
  for (size_t j = 0; j < coefs.size(); ++j) {
    if (coefs[j] == 0) continue;
    lengths += std::abs(coefs[j]) * std::sqrt(squares[j]);
    absolute += std::abs(coefs[j]);
    square += coefs[j] * coefs[j];
  }
  double largest = l1, aligned = 0, ridge_gap = 0;
  for (size_t j = 0; j < coefs.size(); ++j) {
    double pull = gradient[j] - l2 * coefs[j];
    if (coefs[j] == 0 && std::abs(pull) <= l1) continue;
    const double ideal = std::copysign(l1, coefs[j] == 0 ? pull : coefs[j]);
    if (std::abs(pull - ideal) <= 1e-14 * lengths * std::sqrt(squares[j])) pull = ideal;
    largest = std::max(largest, options.positive ? pull : std::abs(pull));
    aligned += pull * coefs[j];
    if (coefs[j] != 0 || !options.positive || pull > 0)
      ridge_gap += (pull - ideal) * (pull - ideal);
  }
  const double shrink = largest > 0 ? l1 / largest : 1;
  const double loss = (std::max(residual, 0.0) + l2 * square) / 2;
  double gap = (1 - shrink) * (1 - shrink) * loss + l1 * absolute - shrink * aligned;
  if (l2 > 0) gap = std::min(gap, ridge_gap / (2 * l2));
  gap = std::max(gap, 0.0);
  return {gap, 0, gap <= std::max(options.tolerance, 1e-14) * (loss + l1 * absolute)};
}

}  // namespace classica::linear
