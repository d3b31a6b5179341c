#pragma once

#include <span>
#include <vector>

#include "core/runtime/buffer.h"
#include "core/svm/linear/design.h"

namespace classica::svm {

// The rows at which `now` differs from `before`, with the differences; or, if that is no saving,
// those at which it isn't zero, with their values.
struct Update {
  Update(std::span<const int32_t> all_rows, const double* now, const double* before, bool afresh);

  bool replaces;
  std::vector<int32_t> rows;
  std::vector<double> values;
};

// The local model of the objective, whose minimum is the Newton step. The losses' Hessian is
// steepness * sum of curved[i] * row * row'; `pull` is minus their gradient.
class Quadratic {
 public:
  Quadratic(const Design& design, std::span<const int32_t> rows);

  void set_curvature(const Buffer<double>& curved, double steepness);

  std::vector<double> ridge_step(const std::vector<double>& coefs,
                                 const std::vector<double>& pull) const;
  std::vector<double> lasso_step(const std::vector<double>& coefs,
                                 const std::vector<double>& pull) const;

  // Whether the Hessian is formed, which makes the steps exact whatever the columns' scales.
  static bool is_direct(const Design& design, size_t n_rows);

 private:
  std::vector<double> hessian() const;
  std::vector<double> by_cholesky(std::vector<double> descent) const;
  std::vector<double> by_conjugate_gradients(std::vector<double> descent) const;

  const Design& design_;
  std::span<const int32_t> all_rows_;
  bool direct_;
  double steepness_ = 0;
  double intercept_curvature_ = 0;  // never 0, so that a step exists
  // Direct: the Gram matrix, the weights in it, and the rows added or removed since it was fresh.
  std::vector<double> gram_;
  Buffer<double> curved_;
  size_t edits_ = 0;
  // Iterative: the curved rows and their weights, steepness included.
  std::vector<int32_t> rows_;
  std::vector<double> weights_;
};

}  // namespace classica::svm
