#pragma once

#include <vector>

#include "core/data/matrix.h"
#include "core/linear/elastic_net.h"
#include "core/runtime/context.h"

namespace classica::linear {

// The elastic net by coordinate descent on the residual, for when X'X would be too large.
//
// `columns` is X transposed. With an intercept, y is centred and means[j] is column j's sum over
// the square root of the number of rows; without, the means are zeros. `coefs` holds the start, and
// receives the solution.
Outcome descend_sparse(const Context& context, SparseView<double> columns, const double* means,
                       const double* y, const ElasticNetOptions& options, double* coefs);

}  // namespace classica::linear
