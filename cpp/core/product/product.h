#pragma once

// Matrix products that hand each block of the result to the caller while it is still in the first
// cache. Unlike BLAS, they shift on the way in, run on our pool, and give an entry the
// same bits at any thread count, and whatever other rows come with it.

#include <functional>

#include "core/data/matrix.h"
#include "core/distance/panels.h"
#include "core/runtime/context.h"

namespace classica::product {

// (left - shift) * diag(scale) * right. The matrices may have any strides.
template <class T>
struct Term {
  MatrixView<T> left, right;
  const T *shift = nullptr, *scale = nullptr;  // for each column of `left`; null changes nothing
};

template <class T>
MatrixView<T> transposed(const MatrixView<T>& matrix) {
  return {matrix.data, matrix.columns, matrix.rows, matrix.column_stride, matrix.row_stride};
}

// The most columns in a block, and the distance between its rows.
template <class T>
constexpr size_t kStrip = kPanelGroup<T>;

// Part of a result. Its rows are aligned, and padded to whole vectors.
template <class T>
struct Block {
  const T* values;
  size_t first_row, rows, first_column, columns;
};

template <class T>
using Sink = std::function<void(const Block<T>&)>;

// Gives `sink` each block of the product, from many threads.
template <class T>
void for_each_block(const Context& context, const Term<T>& term, const Sink<T>& sink);

// Writes the term to `out`, by rows.
template <class T>
void multiply(const Context& context, const Term<T>& term, T* out);

// Value (i, j) goes to data[j / kPanelWidth * panel_stride + i * row_stride + j % kPanelWidth].
template <class T>
struct Packing {
  T* data;
  size_t row_stride, panel_stride;
};

// Memory that the next band of rows will read. The multiply kernel fetches some with each tile.
struct Upcoming {
  const char* at = nullptr;
  size_t lines = 0, lines_a_row = 0;
};

template <class T>
struct Kernels {
  // Copies (source - shift) * scale, and pads each row with zeros to whole vectors.
  void (*pack)(const MatrixView<T>& source, const T* shift, const T* scale, const Packing<T>& out);
  // Sets, or adds to, a block: `left` times `width` packed columns.
  void (*multiply)(const MatrixView<T>& left, PanelView<T> right, size_t width, bool add, T* block,
                   Upcoming& upcoming);
  // A whole product, by rows, for a left matrix that is stored by columns and is not scaled.
  void (*multiply_columns)(const Term<T>& term, T* out);
  // Copies a block to its place in a matrix with `stride` columns.
  void (*store)(const Block<T>& block, T* out, size_t stride);
};

}  // namespace classica::product
