#pragma once

#include <span>
#include <vector>

#include "core/linear/vectors.h"
#include "core/runtime/context.h"
#include "core/simd/dispatch.h"

namespace classica::linear {

// The Cholesky factor L of a Gram matrix restricted to some columns, which come and go.
class Cholesky {
 public:
  // The rows of the whole matrix, whose diagonal is raised by `ridge`.
  struct Gram {
    const double* const* rows;
    double ridge = 0;
  };

  // The columns in the factor, in its order.
  const std::vector<size_t>& members() const { return members_; }
  const std::vector<double>& row(size_t i) const { return rows_[i]; }

  // Appends columns in order, and returns those left out: each is a combination of the members,
  // to within the rounding of a Gram matrix.
  std::vector<size_t> append(const Context& context, Gram gram, std::span<const size_t> columns);
  void remove(size_t position);
  void clear();

  // Overwrites x, which is in the members' order, with (L L')^-1 x.
  void solve(double* x) const;

 private:
  void solve_lower(double* x, size_t from) const;
  void solve_upper(double* x) const;
  bool is_independent(Gram gram, const std::vector<double>& row, double pivot, double own) const;

  const VectorKernels* kernels_ = &simd::kernels<VectorKernels>();
  std::vector<size_t> members_;
  std::vector<std::vector<double>> rows_;  // row i has i + 1 values
};

}  // namespace classica::linear
