#pragma once

#include <cstddef>
#include <cstdint>

namespace classica {

// A dense matrix owned by the caller. Strides count elements, and may be negative.
template <class T>
struct MatrixView {
  const T* data = nullptr;
  size_t rows = 0, columns = 0;
  ptrdiff_t row_stride = 0, column_stride = 1;

  const T* row(size_t i) const { return data + static_cast<ptrdiff_t>(i) * row_stride; }
  T operator()(size_t i, size_t j) const {
    return row(i)[static_cast<ptrdiff_t>(j) * column_stride];
  }
};

// A CSR matrix owned by the caller, with sorted and distinct indices in each row.
template <class T>
struct SparseView {
  const T* values = nullptr;
  const int32_t* indices = nullptr;
  const int64_t* starts = nullptr;  // rows + 1 of them
  size_t rows = 0, columns = 0;
};

}  // namespace classica
