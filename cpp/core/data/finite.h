#pragma once

#include <cstddef>

#include "core/runtime/context.h"

namespace classica {

// Whether any of n values is infinite or, unless `allow_nan`, NaN.
template <class T>
bool any_nonfinite(const Context& context, const T* values, size_t n, bool allow_nan);

template <class T>
struct FiniteKernels {
  bool (*any_nonfinite)(const T* values, size_t n, bool allow_nan);
};

}  // namespace classica
