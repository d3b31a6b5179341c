#pragma once

// With one vector, a tile would be read once or twice, which does not repay its copy. These kernels
// read long row-major rows where they lie.

#include "core/linear/tile.h"

namespace classica::linear {

// `coefs` and `out` are padded to whole panels.
struct LongRowKernels {
  // out[r] += sum over j of x(first + r, j) * coefs[j]
  void (*add_predictions)(const DenseColumns& x, size_t first, size_t rows, const double* coefs,
                          double* out);
  // out[j] += sum over r of vector[r] * x(first + r, j)
  void (*add_products)(const DenseColumns& x, size_t first, size_t rows, const double* vector,
                       double* out, Upcoming upcoming);
};

}  // namespace classica::linear
