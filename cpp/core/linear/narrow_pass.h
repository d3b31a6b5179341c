#pragma once

// The normal equations of a few dense columns. A panel would be mostly padding or the Gram matrix's
// upper half, so here each vector holds consecutive rows of one column.

#include "core/linear/pass.h"

namespace classica::linear {

bool suits_narrow_pass(const Design& design, const double* coefs, size_t outputs);

// What `measure` gives for least squares with unit weights. `y` is outputs x rows.
Sums run_narrow_pass(const Context& context, const Design& design, const double* y,
                     const double* coefs, size_t outputs);

}  // namespace classica::linear
