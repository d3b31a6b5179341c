#include "core/product/product.h"

#include "core/distance/tile.h"
#include "core/runtime/prefetch.h"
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
Batch<T> load_or(const T* values, size_t column, size_t columns, T otherwise) {
  return values ? load_first(values + column, columns - column) : Batch<T>(otherwise);
}

// Short runs of rows keep the streams few, and the shift in a register.
template <class T>
void pack_rows(const MatrixView<T> source, const T* shift, const T* scale, const Packing<T> out) {
  constexpr size_t kRun = 8;
  for (size_t first = 0; first < source.rows; first += kRun) {
    const size_t end = first + kRun < source.rows ? first + kRun : source.rows;
    for (size_t j = 0; j < source.columns; j += kLanes<T>) {
      const Batch<T> origin = load_or<T>(shift, j, source.columns, 0);
      const Batch<T> factor = load_or<T>(scale, j, source.columns, 1);
      T* to = place_of(out, j);
      for (size_t i = first; i < end; ++i) {
        const T* from = source.data + static_cast<ptrdiff_t>(i) * source.row_stride + j;
        ((load_first(from, source.columns - j) - origin) * factor)
            .store_aligned(to + i * out.row_stride);
      }
    }
  }
}

// Goes by squares, which are transposed in registers if the source is stored by columns.
template <class T>
void pack_columns(const MatrixView<T> source, const T* shift, const T* scale,
                  const Packing<T> out) {
  for (size_t j = 0; j < source.columns; j += kLanes<T>) {
    const Batch<T> origin = load_or<T>(shift, j, source.columns, 0);
    const Batch<T> factor = load_or<T>(scale, j, source.columns, 1);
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
void pack(const MatrixView<T>& source, const T* shift, const T* scale, const Packing<T>& out) {
  (source.column_stride == 1 ? pack_rows<T> : pack_columns<T>)(source, shift, scale, out);
}

void fetch(Upcoming& upcoming, size_t rows) {
  const size_t wanted = rows * upcoming.lines_a_row;
  const size_t lines = wanted < upcoming.lines ? wanted : upcoming.lines;
  for (size_t i = 0; i < lines; ++i) prefetch(upcoming.at + 64 * i);
  upcoming.at += 64 * lines;
  upcoming.lines -= lines;
}

template <int Vectors, class T>
void multiply_vectors(const MatrixView<T> left, PanelView<T> right, size_t column, bool add,
                      T* block, Upcoming& upcoming) {
  size_t row = 0;
  const auto sweep = [&]<int Rows>() {
    for (; row + Rows <= left.rows; row += Rows) {
      fetch(upcoming, Rows);
      const T* rows[Rows];
      for (int r = 0; r < Rows; ++r)
        rows[r] = left.data + static_cast<ptrdiff_t>(row + r) * left.row_stride;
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
void multiply_rows(const MatrixView<T>& left, PanelView<T> right, size_t width, bool add, T* block,
                   Upcoming& upcoming) {
  size_t column = 0;
  const auto sweep = [&]<int Vectors>() {
    for (; column + (Vectors - 1) * kLanes<T> < width; column += Vectors * kLanes<T>) {
      multiply_vectors<Vectors>(left, right, column, add, block, upcoming);
    }
  };
  sweep.template operator()<distance::kTileVectors>();
  sweep.template operator()<2>();
  sweep.template operator()<1>();
}

// The rows fill the lanes, so that the left matrix need not be transposed.
template <size_t Outputs, class T>
void multiply_outputs(const Term<T>& term, size_t row, size_t first_output, T* out) {
  constexpr size_t kVectors = distance::kTileVectors;
  const auto [left, right, shift, scale] = term;
  const size_t count = left.rows - row;
  typename Batch<T>::register_type sums[Outputs * kVectors];
  CLASSICA_UNROLL
  for (auto& sum : sums) sum = Batch<T>(0);
  const T* factors = right.data + static_cast<ptrdiff_t>(first_output) * right.column_stride;
  const T* column = left.data + row;
  for (size_t j = 0; j < left.columns;
       ++j, column += left.column_stride, factors += right.row_stride) {
    const Batch<T> origin(shift ? shift[j] : 0);
    CLASSICA_UNROLL
    for (size_t v = 0; v < kVectors; ++v) {
      const size_t at = v * kLanes<T>;
      if (first_output == 0) prefetch(column + at + 2 * kVectors * kLanes<T>);
      const Batch<T> x = load_first(column + at, count > at ? count - at : 0) - origin;
      CLASSICA_UNROLL
      for (size_t k = 0; k < Outputs; ++k) {
        const Batch<T> factor(factors[static_cast<ptrdiff_t>(k) * right.column_stride]);
        sums[k * kVectors + v] = xsimd::fma(x, factor, Batch<T>(sums[k * kVectors + v]));
      }
    }
  }
  constexpr size_t kRows = kVectors * kLanes<T>;
  alignas(64) T values[Outputs * kRows];
  CLASSICA_UNROLL
  for (size_t i = 0; i < Outputs * kVectors; ++i)
    Batch<T>(sums[i]).store_aligned(values + i * kLanes<T>);
  out += row * right.columns + first_output;
  for (size_t r = 0; r < kRows && r < count; ++r, out += right.columns) {
    for (size_t k = 0; k < Outputs; ++k) out[k] = values[k * kRows + r];
  }
}

template <class T>
void multiply_columns(const Term<T>& term, T* out) {
  for (size_t row = 0; row < term.left.rows; row += distance::kTileVectors * kLanes<T>) {
    size_t output = 0;
    const auto sweep = [&]<size_t Outputs>() {
      for (; output + Outputs <= term.right.columns; output += Outputs) {
        multiply_outputs<Outputs>(term, row, output, out);
      }
    };
    sweep.template operator()<5>();
    sweep.template operator()<2>();
    sweep.template operator()<1>();
  }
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
CLASSICA_KERNELS(Kernels<float>, pack, multiply_rows, multiply_columns, store)
CLASSICA_KERNELS(Kernels<double>, pack, multiply_rows, multiply_columns, store)
