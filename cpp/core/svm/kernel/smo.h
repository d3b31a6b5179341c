#pragma once

#include "core/runtime/context.h"
#include "core/svm/kernel/points.h"
#include "core/svm/problem.h"

namespace classica::svm {

struct SmoOptions {
  double tolerance = 1e-3;  // on the violation of the optimality conditions, as in LIBSVM
  int64_t max_iterations = 10'000'000;
  size_t cache_bytes = size_t{200} << 20;
  bool shrinking = true;
};

// Solves the dual problem. It works in float32 where a check in float64 shows that to be enough.
// The result doesn't depend on the thread count or on the size of the cache.
Solution solve_by_smo(const Context& context, const PointMap& map, const Rows& rows,
                      const Problem& problem, const SmoOptions& options);

}  // namespace classica::svm
