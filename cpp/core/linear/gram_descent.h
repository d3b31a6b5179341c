#pragma once

#include <span>
#include <vector>

#include "core/linear/cholesky.h"
#include "core/linear/elastic_net.h"

namespace classica::linear {

// The elastic net from X'X and X'y. Coordinate descent finds the signs. Once it has cost as much as
// a Newton step on the non-zero coefficients would, such steps finish the job, however correlated
// the columns are. Each solve starts from the last, and columns can be added between solves.
class GramDescent {
 public:
  explicit GramDescent(double total) : total_(total) {}  // y'y

  // Row k of `gram` has new column k's products with the old columns, and then with the new ones.
  void add_columns(const double* gram, std::span<const double> moments);
  void start_from(const double* coefs);
  Outcome solve(const Context& context, const ElasticNetOptions& options);

  const std::vector<double>& coefs() const { return coefs_; }

 private:
  using Change = std::pair<size_t, double>;

  void move(std::span<const Change> changes);
  void refresh_gradient();
  double sweep(const ElasticNetOptions& options, bool only_zeros);
  double newton_cost(double l2) const;
  void admit(const Context& context, const std::vector<size_t>& columns);
  void newton(const Context& context, const ElasticNetOptions& options);
  Outcome judged(const ElasticNetOptions& options) const;

  const VectorKernels* kernels_ = &simd::kernels<VectorKernels>();
  double total_;
  std::vector<std::vector<double>> gram_;
  std::vector<const double*> rows_;  // of gram_
  std::vector<double> moments_, squares_, coefs_;
  std::vector<double> gradient_;  // X'(y - X b)
  Cholesky factor_;
  double factor_ridge_ = 0;
};

}  // namespace classica::linear
