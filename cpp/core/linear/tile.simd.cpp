#include "core/linear/tile.h"

#include <type_traits>

#include "core/simd/kernel.h"

namespace classica::linear {
namespace {

using simd::Batch;

template <class T>
constexpr size_t kLanes = Batch<T>::size;

// With three vectors a row, this many rows of sums fill the registers.
constexpr size_t kBlockRows = CLASSICA_AVX512 ? 8 : 4;

constexpr size_t least(size_t a, size_t b) { return a < b ? a : b; }

template <class T>
size_t offset_of(const DenseTile<T>& tile, size_t column) {
  return column / kPanel<T> * tile.panel_stride + column % kPanel<T>;
}

void prefetch([[maybe_unused]] const void* address) {
#ifdef __GNUC__
  __builtin_prefetch(address, 0, 2);
#endif
}

// Claims `lines` cache lines for a loop to fetch. With none left, it names memory already at hand.
const char* claim(Upcoming& upcoming, size_t lines, const void* at_hand) {
  if (upcoming.at >= upcoming.end) return static_cast<const char*>(at_hand);
  upcoming.at += 64 * lines;
  return upcoming.at - 64 * lines;
}

// `count` values that are `stride` apart, then zeros.
template <class T, class Source>
[[gnu::noinline]] Batch<T> gather(const Source* values, ptrdiff_t stride, size_t count) {
  alignas(64) T lanes[kLanes<T>] = {};
  for (size_t i = 0; i < count; ++i) lanes[i] = static_cast<T>(values[ptrdiff_t(i) * stride]);
  return Batch<T>::load_aligned(lanes);
}

template <class T, class Source>
Batch<T> load_whole(const Source* values) {
  if constexpr (std::is_same_v<T, Source>) return Batch<T>::load_unaligned(values);
  alignas(64) T lanes[kLanes<T>];
  for (size_t i = 0; i < kLanes<T>; ++i) lanes[i] = static_cast<T>(values[i]);
  return Batch<T>::load_aligned(lanes);
}

template <class T, class Source>
void load_by_rows(const DenseColumns& source, size_t first_row, const DenseTile<T>& tile) {
  const ptrdiff_t stride = source.columns[0].stride;
  const Source* base = static_cast<const Source*>(source.columns[0].data);
  // Bands of rows keep the number of streams small, and the shift in a register.
  for (size_t band = 0; band < tile.rows; band += 8) {
    const size_t end = least(band + 8, tile.rows);
    for (size_t j = 0; j < tile.columns; j += kLanes<T>) {
      const size_t count = least(kLanes<T>, tile.columns - j);
      const Batch<T> shift = load_whole<T>(source.shift + j);
      const auto inside = Batch<T>::batch_bool_type::from_mask((uint64_t{1} << count) - 1);
      // A short vector may read into later rows, if they follow at once.
      const size_t spare_rows = kLanes<T> / tile.columns + 1;
      const bool packed = stride == ptrdiff_t(tile.columns);
      T* out = tile.data + offset_of(tile, j);
      for (size_t r = band; r < end; ++r) {
        const Source* in = base + ptrdiff_t(first_row + r) * stride + j;
        const Batch<T> x = count == kLanes<T> ? load_whole<T>(in)
                           : packed && r + spare_rows < tile.rows
                               ? xsimd::select(inside, load_whole<T>(in), Batch<T>(0))
                               : gather<T>(in, 1, count);
        (x - shift).store_aligned(out + r * kPanel<T>);
      }
    }
  }
}

template <class T>
void transpose(Batch<T> (&square)[kLanes<T>]) {
#if CLASSICA_AVX512
  // xsimd goes through memory at this width. Each round interleaves the two halves of the square.
  constexpr size_t kHalf = kLanes<T> / 2;
  using Index = xsimd::as_integer_t<T>;
  alignas(64) Index low[kLanes<T>];
  for (size_t i = 0; i < kLanes<T>; ++i) low[i] = Index(i / 2 + i % 2 * kLanes<T>);
  const auto lower = Batch<Index>::load_aligned(low), upper = lower + Index(kHalf);
  const auto mix = [](Batch<T> a, Batch<Index> index, Batch<T> b) -> Batch<T> {
    if constexpr (std::is_same_v<T, float>) {
      return _mm512_permutex2var_ps(a, index, b);
    } else {
      return _mm512_permutex2var_pd(a, index, b);
    }
  };
  for (size_t round = 1; round < kLanes<T>; round *= 2) {
    Batch<T> next[kLanes<T>];
    for (size_t i = 0; i < kHalf; ++i) {
      next[2 * i] = mix(square[i], lower, square[i + kHalf]);
      next[2 * i + 1] = mix(square[i], upper, square[i + kHalf]);
    }
    for (size_t i = 0; i < kLanes<T>; ++i) square[i] = next[i];
  }
#else
  xsimd::transpose(square, square + kLanes<T>);
#endif
}

template <class T, class Source>
Batch<T> load_down(const DenseColumn& column, size_t row, size_t count) {
  const Source* in = static_cast<const Source*>(column.data) + ptrdiff_t(row) * column.stride;
  if (column.stride != 1 || count < kLanes<T>) return gather<T>(in, column.stride, count);
  prefetch(in + 128);
  return load_whole<T>(in);
}

template <class T>
void load_by_columns(const DenseColumns& source, size_t first_row, const DenseTile<T>& tile) {
  for (size_t j = 0; j < tile.columns; j += kLanes<T>) {
    const Batch<T> shift = load_whole<T>(source.shift + j);
    const size_t width = least(kLanes<T>, tile.columns - j);
    const DenseColumn* columns = source.columns + j;
    T* out = tile.data + offset_of(tile, j);
    for (size_t r = 0; r < tile.rows; r += kLanes<T>) {
      const size_t count = least(kLanes<T>, tile.rows - r);
      Batch<T> square[kLanes<T>];
      for (size_t i = 0; i < kLanes<T>; ++i) {
        square[i] = i >= width ? Batch<T>(0)
                    : columns[i].is_float32
                        ? load_down<T, float>(columns[i], first_row + r, count)
                        : load_down<T, double>(columns[i], first_row + r, count);
      }
      transpose<T>(square);
      for (size_t i = 0; i < kLanes<T>; ++i) {
        (square[i] - shift).store_aligned(out + (r + i) * kPanel<T>);
      }
    }
  }
}

template <class T>
void load(const DenseColumns& source, size_t first_row, const DenseTile<T>& tile) {
  if (source.row_major && source.columns[0].is_float32) {
    load_by_rows<T, float>(source, first_row, tile);
  } else if (source.row_major && std::is_same_v<T, double>) {
    load_by_rows<T, T>(source, first_row, tile);
  } else {
    load_by_columns(source, first_row, tile);
  }
}

template <class T>
void weigh(const DenseTile<T>& tile, const double* weights, T* out) {
  for (size_t j = 0, rows = tile.rows; j < tile.columns; j += kLanes<T>) {
    const T* from = tile.data + offset_of(tile, j);
    T* to = out + offset_of(tile, j);
    for (size_t r = 0; r < rows; ++r) {
      const Batch<T> x = Batch<T>::load_aligned(from + r * kPanel<T>);
      (x * static_cast<T>(weights[r])).store_aligned(to + r * kPanel<T>);
    }
  }
}

template <class T>
void add_to(double* out, Batch<T> sums) {
  alignas(64) T lanes[kLanes<T>];
  sums.store_aligned(lanes);
  for (size_t i = 0; i < kLanes<T>; i += kLanes<double>) {
    (Batch<double>::load_unaligned(out + i) + load_whole<double>(lanes + i))
        .store_unaligned(out + i);
  }
}

// out[i * stride + j] += sum over r of left[r * kDown + i * kAcross] * right(r, column + j),
// for kRows values of i and kVectors vectors of j.
template <size_t kRows, size_t kVectors, size_t kDown, size_t kAcross, class T>
void add_block(const T* left, const DenseTile<T>& right, size_t column, double* out, size_t stride,
               Upcoming& upcoming) {
  const T* panels[kVectors];
  Batch<T> sums[kRows][kVectors];
  for (size_t v = 0; v < kVectors; ++v) {
    panels[v] = right.data + offset_of(right, column + v * kLanes<T>);
    for (size_t i = 0; i < kRows; ++i) sums[i][v] = T(0);
  }
  for (size_t i = 0; i < kRows; ++i) {
    for (size_t j = 0; j < kVectors * kLanes<T>; j += 8) prefetch(out + i * stride + column + j);
  }
  const char* ahead = claim(upcoming, right.rows, panels[0]);
  for (size_t r = 0; r < right.rows; ++r) {
    prefetch(ahead + 64 * r);
    Batch<T> x[kVectors];
    for (size_t v = 0; v < kVectors; ++v) x[v] = Batch<T>::load_aligned(panels[v] + r * kPanel<T>);
    for (size_t i = 0; i < kRows; ++i) {
      const Batch<T> factor(left[r * kDown + i * kAcross]);
      for (size_t v = 0; v < kVectors; ++v) sums[i][v] = xsimd::fma(factor, x[v], sums[i][v]);
    }
  }
#pragma GCC unroll 8
  for (size_t i = 0; i < kRows; ++i) {
#pragma GCC unroll 3
    for (size_t v = 0; v < kVectors; ++v) {
      add_to(out + i * stride + column + v * kLanes<T>, sums[i][v]);
    }
  }
}

// The widest block that `width` columns need, up to three vectors.
template <size_t kRows, size_t kDown, size_t kAcross, class T, class... Rest>
void add_strip(size_t width, const T* left, Rest&&... rest) {
  if (width > 2 * kLanes<T>) return add_block<kRows, 3, kDown, kAcross>(left, rest...);
  if (width > kLanes<T>) return add_block<kRows, 2, kDown, kAcross>(left, rest...);
  add_block<kRows, 1, kDown, kAcross>(left, rest...);
}

template <class T>
void add_gram(const DenseTile<T>& tile, const T* weighted, double* gram, size_t stride,
              Upcoming& upcoming) {
  const DenseTile<T> right{const_cast<T*>(weighted), tile.rows, tile.columns, tile.panel_stride};
  for (size_t j = 0; j < tile.columns; j += 3 * kLanes<T>) {
    for (size_t i = j / kBlockRows * kBlockRows; i < tile.columns; i += kBlockRows) {
      add_strip<kBlockRows, kPanel<T>, 1>(least(i + kBlockRows, tile.columns) - j,
                                          tile.data + offset_of(tile, i), right, j,
                                          gram + i * stride, stride, upcoming);
    }
  }
}

template <class T>
void add_products(const DenseTile<T>& tile, const T* vectors, size_t count, double* out,
                  size_t stride, Upcoming& upcoming) {
  for (size_t j = 0; j < tile.columns; j += 3 * kLanes<T>) {
    size_t k = 0;
    if constexpr (std::is_same_v<T, double>) {
      for (; k + 4 <= count; k += 4) {
        add_strip<4, 1, kTileRows>(tile.columns - j, vectors + k * kTileRows, tile, j,
                                   out + k * stride, stride, upcoming);
      }
    }
    for (; k < count; ++k) {
      add_strip<1, 1, kTileRows>(tile.columns - j, vectors + k * kTileRows, tile, j,
                                 out + k * stride, stride, upcoming);
    }
  }
}

using Doubles = Batch<double>;

template <size_t kCount>
void predict_block(const DenseTile<double>& tile, size_t row, const double* coefs, size_t stride,
                   double* out, Upcoming& upcoming) {
  Doubles sums[kCount][Doubles::size];
  for (auto& of_output : sums) {
    for (Doubles& sum : of_output) sum = 0.0;
  }
  const char* ahead = claim(upcoming, (tile.columns + 3) / 4, tile.data);
  for (size_t j = 0; j < tile.columns; j += Doubles::size) {
    for (size_t i = 0; i < Doubles::size; i += 4) prefetch(ahead + 16 * (j + i));
    const double* in = tile.data + offset_of(tile, j) + row * kPanel<double>;
    for (size_t r = 0; r < Doubles::size; ++r) {
      const Doubles x = Doubles::load_aligned(in + r * kPanel<double>);
      for (size_t k = 0; k < kCount; ++k) {
        sums[k][r] = xsimd::fma(x, Doubles::load_unaligned(coefs + k * stride + j), sums[k][r]);
      }
    }
  }
#pragma GCC unroll 3
  for (size_t k = 0; k < kCount; ++k) add_to(out + k * kTileRows + row, xsimd::haddp(sums[k]));
}

void add_predictions(const DenseTile<double>& tile, const double* coefs, size_t stride,
                     size_t count, double* out, Upcoming& upcoming) {
  for (size_t r = 0; r < tile.rows; r += Doubles::size) {
    size_t k = 0;
    for (; k + 3 <= count; k += 3) {
      predict_block<3>(tile, r, coefs + k * stride, stride, out + k * kTileRows, upcoming);
    }
    for (; k < count; ++k) {
      predict_block<1>(tile, r, coefs + k * stride, stride, out + k * kTileRows, upcoming);
    }
  }
}

void add_crossed(const DenseTile<double>& weighted, const Entries& entries, double* gram,
                 size_t stride) {
  const auto [starts, indices, values] = entries;
  for (size_t j = 0, rows = weighted.rows; j < weighted.columns; j += Doubles::size) {
    const double* in = weighted.data + offset_of(weighted, j);
    for (size_t r = 0; r < rows; ++r) {
      const Doubles x = Doubles::load_aligned(in + r * kPanel<double>);
      for (int64_t e = starts[r], end = starts[r + 1]; e < end; ++e) {
        double* out = gram + indices[e] * stride + j;
        xsimd::fma(Doubles(values[e]), x, Doubles::load_unaligned(out)).store_unaligned(out);
      }
    }
  }
}

double sum(const double* values, size_t n) {
  Doubles total(0.0);
  size_t i = 0;
  for (; i + Doubles::size <= n; i += Doubles::size) total += Doubles::load_unaligned(values + i);
  if (i < n) total += gather<double>(values + i, 1, n - i);
  return xsimd::reduce_add(total);
}

}  // namespace
}  // namespace classica::linear

using namespace classica::linear;
CLASSICA_KERNELS(TileKernels<float>, load, weigh, add_gram, add_products)
CLASSICA_KERNELS(TileKernels<double>, load, weigh, add_gram, add_products)
CLASSICA_KERNELS(RowKernels, add_predictions, add_crossed, sum)
