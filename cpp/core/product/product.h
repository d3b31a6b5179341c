#pragma once

// Matrix products that hand each block of the result to the caller while it is still in the first
// cache. Unlike BLAS, they shift on the way in, run on our pool, and give an entry the
// same bits at any thread count, and whatever other rows come with it.

#include <functional>
#include <span>

#include "core/data/matrix.h"
#include "core/distance/panels.h"
#include "core/runtime/context.h"

namespace classica::product {

// (left - shift) * right * factor. The matrices may have any strides.
template <class T>
struct Term {
  MatrixView<T> left, right;
  T factor = 1;
  const T* shift = nullptr;  // for each column of `left`; null is zero
};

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

// Gives `sink` each block of the sum of the terms, from many threads.
template <class T>
void for_each_block(const Context& context, std::span<const Term<T>> terms, const Sink<T>& sink);

// Writes the term to `out`, by rows.
template <class T>
void multiply(const Context& context, const Term<T>& term, T* out);

// Value (i, j) goes to data[j / kPanelWidth * panel_stride + i * row_stride + j % kPanelWidth].
template <class T>
struct Packing {
  T* data;
  size_t row_stride, panel_stride;
};

template <class T>
struct Kernels {
  // Copies (source - shift) * factor, and pads each row with zeros to whole vectors.
  void (*pack)(const MatrixView<T>& source, const T* shift, T factor, const Packing<T>& out);
  // Sets, or adds to, `count` rows of a block: rows of `left` times `width` packed columns.
  void (*multiply)(const T* left, ptrdiff_t stride, size_t count, PanelView<T> right, size_t width,
                   bool add, T* block);
  // Copies a block to its place in a matrix with `stride` columns.
  void (*store)(const Block<T>& block, T* out, size_t stride);
};

}  // namespace classica::product
