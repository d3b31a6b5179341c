#pragma once

#include "core/svm/linear/design.h"
#include "core/svm/linear/options.h"
#include "core/svm/problem.h"

namespace classica::svm {

// What coordinate descent needs of each row x of a design with centre m. Problems share it.
struct RowNorms {
  RowNorms(const Design& design, std::span<const int32_t> which);

  std::vector<double> squared;    // |x - m|^2
  std::vector<double> on_center;  // x . m
  double center_squared = 0;      // |m|^2
};

// Solves the dual problem with an L2 penalty by coordinate descent, which is the quickest way for
// wide rows of even scale. It gives up early if it is slow.
Solution solve_by_dual_descent(const Design& design, const RowNorms& norms, const Problem& problem,
                               const LinearOptions& options, uint64_t seed);

}  // namespace classica::svm
