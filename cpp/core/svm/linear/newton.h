#pragma once

#include "core/svm/linear/design.h"
#include "core/svm/linear/options.h"
#include "core/svm/problem.h"

namespace classica::svm {

// Solves the primal problem by Newton's method, from `start` if that has weights. The intercepts of
// both solutions are for the design's centred rows.
Solution solve_by_newton(const Design& design, const Problem& problem, const LinearOptions& options,
                         Solution start);

}  // namespace classica::svm
