#include "core/product/product.h"

#include "core/distance/tile.h"
#include "core/simd/lanes.h"

namespace classica::product {
namespace {

using simd::Batch;
using simd::load_first;

template <class T>
constexpr size_t kLanes = Batch<T>::size;

template <class T>
T* place_of(const Packing<T>& out, size_t column) {
  return out.data + column / kPanelWidth<T> * out.panel_stride + column % kPanelWidth<T>;
}

template <class T>
Batch<T> shift_of(const T* shift, size_t column, size_t columns) {
  return shift ? load_first(shift + column, columns - column) : Batch<T>(0);
}

template <class T>
void pack_rows(const MatrixView<T> source, const T* shift, T factor, const Packing<T> out) {
  for (size_t i = 0; i < source.rows; ++i) {
    const T* row = source.data + static_cast<ptrdiff_t>(i) * source.row_stride;
    for (size_t j = 0; j < source.columns; j += kLanes<T>) {
      const Batch<T> x = load_first(row + j, source.columns - j);
      ((x - shift_of(shift, j, source.columns)) * factor)
          .store_aligned(place_of(out, j) + i * out.row_stride);
    }
  }
}

// Goes by squares, which are transposed in registers if the source is stored by columns.
template <class T>
void pack_columns(const MatrixView<T> source, const T* shift, T factor, const Packing<T> out) {
  for (size_t j = 0; j < source.columns; j += kLanes<T>) {
    const Batch<T> origin = shift_of(shift, j, source.columns);
    const size_t width = source.columns - j;
    for (size_t i = 0; i < source.rows; i += kLanes<T>) {
      const T* corner = source.data + static_cast<ptrdiff_t>(i) * source.row_stride +
                        static_cast<ptrdiff_t>(j) * source.column_stride;
      T* to = place_of(out, j) + i * out.row_stride;
      const size_t height = source.rows - i;
      if (source.row_stride == 1) {
        Batch<T> square[kLanes<T>];
        CLASSICA_UNROLL
        for (size_t c = 0; c < kLanes<T>; ++c) {
          square[c] = c < width ? load_first(corner + ptrdiff_t(c) * source.column_stride, height)
                                : Batch<T>(0);
        }
        simd::transpose<T>(square);
        CLASSICA_UNROLL
        for (size_t r = 0; r < kLanes<T>; ++r) {
          if (r < height) ((square[r] - origin) * factor).store_aligned(to + r * out.row_stride);
        }
        continue;
      }
      for (size_t r = 0; r < kLanes<T> && r < height; ++r, to += out.row_stride) {
        const T* row = corner + static_cast<ptrdiff_t>(r) * source.row_stride;
        for (size_t c = 0; c < kLanes<T>; ++c) {
          to[c] = c < width ? row[static_cast<ptrdiff_t>(c) * source.column_stride] : 0;
        }
        ((Batch<T>::load_aligned(to) - origin) * factor).store_aligned(to);
      }
    }
  }
}

template <class T>
void pack(const MatrixView<T>& source, const T* shift, T factor, const Packing<T>& out) {
  (source.column_stride == 1 ? pack_rows<T> : pack_columns<T>)(source, shift, factor, out);
}

template <int Vectors, class T>
void multiply_vectors(const T* left, ptrdiff_t stride, size_t count, PanelView<T> right,
                      size_t column, bool add, T* block) {
  size_t row = 0;
  const auto sweep = [&]<int Rows>() {
    for (; row + Rows <= count; row += Rows) {
      const T* rows[Rows];
      for (int r = 0; r < Rows; ++r) rows[r] = left + static_cast<ptrdiff_t>(row + r) * stride;
      T* corner = block + row * kStrip<T> + column;
      const auto keep = [corner, add](int r, const Batch<T>* sums) {
        CLASSICA_UNROLL
        for (int v = 0; v < Vectors; ++v) {
          T* out = corner + r * kStrip<T> + v * kLanes<T>;
          (add ? sums[v] + Batch<T>::load_aligned(out) : sums[v]).store_aligned(out);
        }
      };
      distance::tile<distance::Dot, Rows, Vectors>(rows, right, column, keep);
    }
  };
  sweep.template operator()<distance::kTileRows>();
  sweep.template operator()<4>();
  sweep.template operator()<1>();
}

template <class T>
void multiply_rows(const T* left, ptrdiff_t stride, size_t count, PanelView<T> right, size_t width,
                   bool add, T* block) {
  size_t column = 0;
  const auto sweep = [&]<int Vectors>() {
    for (; column + (Vectors - 1) * kLanes<T> < width; column += Vectors * kLanes<T>) {
      multiply_vectors<Vectors>(left, stride, count, right, column, add, block);
    }
  };
  sweep.template operator()<distance::kTileVectors>();
  sweep.template operator()<2>();
  sweep.template operator()<1>();
}

template <class T>
void store(const Block<T>& block, T* out, size_t stride) {
  const auto [values, first_row, rows, first_column, columns] = block;
  for (size_t r = 0; r < rows; ++r) {
    T* to = out + (first_row + r) * stride + first_column;
    for (size_t j = 0; j < columns; j += kLanes<T>) {
      simd::store_first(Batch<T>::load_aligned(values + r * kStrip<T> + j), to + j, columns - j);
    }
  }
}

}  // namespace
}  // namespace classica::product

using namespace classica::product;
CLASSICA_KERNELS(Kernels<float>, pack, multiply_rows, store)
CLASSICA_KERNELS(Kernels<double>, pack, multiply_rows, store)
