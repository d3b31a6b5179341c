#pragma once

// Chosen rows of a matrix, on the scale that a layer of units takes.

#include <cstdint>

#include "core/data/matrix.h"
#include "core/runtime/context.h"

namespace classica::neural {

// A unit's value is (x - origin) / unit, or x itself if they are null.
template <class T>
struct Rows {
  MatrixView<T> matrix;  // each row is contiguous
  const int64_t* positions;
  const T *origin, *unit;
  bool clip;  // to [0, 1]
};

// Part of the chosen rows, and where it goes.
template <class T>
struct Excerpt {
  size_t first_row, rows, first_column, columns;
  T* out;
  size_t stride;
};

// Writes the first `count` chosen rows to `out`.
template <class T>
void gather(const Context& context, const Rows<T>& rows, size_t count, T* out);

template <class T>
struct RowKernels {
  void (*gather)(const Rows<T>& rows, const Excerpt<T>& excerpt);
};

}  // namespace classica::neural
