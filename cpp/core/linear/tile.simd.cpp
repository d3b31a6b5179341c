#include "core/linear/tile.h"

#include <type_traits>

#include "core/simd/lanes.h"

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

// Claims `bytes` for a loop to fetch. With none left, it names memory already at hand.
const char* claim(Upcoming& upcoming, size_t bytes, const void* at_hand) {
  if (upcoming.at >= upcoming.end) return static_cast<const char*>(at_hand);
  upcoming.at += bytes;
  return upcoming.at - bytes;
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

// Fewer values than a vector holds, then zeros.
template <class T, class Source>
Batch<T> load_short(const Source* values, size_t count) {
  alignas(64) Source lanes[kLanes<Source>];
  simd::load_first(values, count).store_aligned(lanes);
  return load_whole<T>(lanes);
}

template <class T, class Source>
void load_by_rows(const DenseColumns& source, size_t first_row, const DenseTile<T> tile) {
  const ptrdiff_t stride = source.columns[0].stride;
  const Source* base = static_cast<const Source*>(source.columns[0].data);
  const double* shifts = source.shift;
  // Bands of rows keep the number of streams small, and the shift in a register.
  const size_t height = tile.columns <= 32 ? 32 : 8;
  for (size_t band = 0; band < tile.rows; band += height) {
    const size_t rows = least(height, tile.rows - band);
    for (size_t j = 0; j < tile.columns; j += kLanes<T>) {
      const Batch<T> shift = load_whole<T>(shifts + j);
      const Source* in = base + ptrdiff_t(first_row + band) * stride + j;
      T* out = tile.data + offset_of(tile, j) + band * kPanel<T>;
      const auto copy = [&](auto load) {
#pragma GCC unroll 4
        for (size_t r = 0; r < rows; ++r) {
          (load(in + ptrdiff_t(r) * stride) - shift).store_aligned(out + r * kPanel<T>);
        }
      };
      if (const size_t count = tile.columns - j; count < kLanes<T>) {
        copy([count](const Source* values) { return load_short<T>(values, count); });
      } else {
        copy([](const Source* values) { return load_whole<T>(values); });
      }
    }
  }
}

template <class T>
void store_transposed(Batch<T> (&square)[kLanes<T>], Batch<T> shift, T* out) {
  simd::transpose<T>(square);
  for (size_t i = 0; i < kLanes<T>; ++i) (square[i] - shift).store_aligned(out + i * kPanel<T>);
}

// Up to a vector's width of columns, if all are contiguous and of this type. Returns how many rows
// it has loaded, which are whole squares.
template <class T, class Source>
size_t load_contiguous(const DenseColumn* columns, size_t width, size_t first_row, size_t rows,
                       Batch<T> shift, T* out) {
  constexpr size_t kAhead = 128;
  static constexpr Source kZeros[kTileRows + kAhead] = {};
  const Source* in[kLanes<T>];
  for (size_t i = 0; i < kLanes<T>; ++i) {
    in[i] = kZeros;
    if (i >= width) continue;
    if (columns[i].stride != 1 || columns[i].is_float32 != (sizeof(Source) == 4)) return 0;
    in[i] = static_cast<const Source*>(columns[i].data) + first_row;
  }
  size_t r = 0;
  for (; r + kLanes<T> <= rows; r += kLanes<T>) {
    Batch<T> square[kLanes<T>];
    for (size_t i = 0; i < kLanes<T>; ++i) {
      prefetch(in[i] + r + kAhead);
      square[i] = load_whole<T>(in[i] + r);
    }
    store_transposed(square, shift, out + r * kPanel<T>);
  }
  return r;
}

template <class T, class Source>
Batch<T> load_down(const DenseColumn& column, size_t row, size_t count) {
  const Source* in = static_cast<const Source*>(column.data) + ptrdiff_t(row) * column.stride;
  if (column.stride != 1 || count < kLanes<T>) return gather<T>(in, column.stride, count);
  return load_whole<T>(in);
}

template <class T>
void load_by_columns(const DenseColumns& source, size_t first_row, const DenseTile<T> tile) {
  for (size_t j = 0; j < tile.columns; j += kLanes<T>) {
    const Batch<T> shift = load_whole<T>(source.shift + j);
    const size_t width = least(kLanes<T>, tile.columns - j);
    const DenseColumn* columns = source.columns + j;
    T* out = tile.data + offset_of(tile, j);
    size_t r = columns[0].is_float32
                   ? load_contiguous<T, float>(columns, width, first_row, tile.rows, shift, out)
                   : load_contiguous<T, double>(columns, width, first_row, tile.rows, shift, out);
    for (; r < tile.rows; r += kLanes<T>) {
      const size_t count = least(kLanes<T>, tile.rows - r);
      Batch<T> square[kLanes<T>];
      for (size_t i = 0; i < kLanes<T>; ++i) {
        square[i] = i >= width ? Batch<T>(0)
                    : columns[i].is_float32
                        ? load_down<T, float>(columns[i], first_row + r, count)
                        : load_down<T, double>(columns[i], first_row + r, count);
      }
      store_transposed(square, shift, out + r * kPanel<T>);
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
  // A small block sums several rows apart, so that no addition waits for the one before it.
  constexpr size_t kWays = kRows * kVectors <= 2 ? 4 : kRows * kVectors <= 6 ? 2 : 1;
  // Thin blocks beside a Gram matrix leave most of the fetching to the slower ones.
  constexpr size_t kFetched = kRows == 2 ? 12 * kVectors : 64;
  const T* panels[kVectors];
  Batch<T> sums[kWays][kRows][kVectors];
  for (size_t v = 0; v < kVectors; ++v) {
    panels[v] = right.data + offset_of(right, column + v * kLanes<T>);
    for (size_t i = 0; i < kRows; ++i) {
      for (size_t way = 0; way < kWays; ++way) sums[way][i][v] = T(0);
    }
  }
  for (size_t i = 0; i < kRows; ++i) {
    for (size_t j = 0; j < kVectors * kLanes<T>; j += 8) prefetch(out + i * stride + column + j);
  }
  const size_t rows = right.rows;
  const char* ahead = claim(upcoming, kFetched * rows, panels[0]);
  const auto add_row = [&](size_t r, size_t way) {
    if (way * kFetched % 64 < kFetched) prefetch(ahead + kFetched * r);
    Batch<T> x[kVectors];
    for (size_t v = 0; v < kVectors; ++v) x[v] = Batch<T>::load_aligned(panels[v] + r * kPanel<T>);
    for (size_t i = 0; i < kRows; ++i) {
      const Batch<T> factor(left[r * kDown + i * kAcross]);
      for (size_t v = 0; v < kVectors; ++v) {
        sums[way][i][v] = xsimd::fma(factor, x[v], sums[way][i][v]);
      }
    }
  };
  size_t r = 0;
  for (; r + kWays <= rows; r += kWays) {
#pragma GCC unroll 4
    for (size_t way = 0; way < kWays; ++way) add_row(r + way, way);
  }
  if constexpr (kWays > 1) {
    for (; r < rows; ++r) add_row(r, 0);
  }
#pragma GCC unroll 8
  for (size_t i = 0; i < kRows; ++i) {
#pragma GCC unroll 3
    for (size_t v = 0; v < kVectors; ++v) {
      for (size_t way = 1; way < kWays; ++way) sums[0][i][v] += sums[way][i][v];
      add_to(out + i * stride + column + v * kLanes<T>, sums[0][i][v]);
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
    for (size_t i = j / kBlockRows * kBlockRows; i < tile.columns;) {
      // The last few columns take a shorter block.
      const size_t left = tile.columns - i;
      const size_t height = left <= 2 ? 2 : left <= 4 ? 4 : kBlockRows;
      const auto add = [&]<size_t kRows>() {
        add_strip<kRows, kPanel<T>, 1>(least(i + kRows, tile.columns) - j,
                                       tile.data + offset_of(tile, i), right, j, gram + i * stride,
                                       stride, upcoming);
      };
      if (height == kBlockRows) {
        add.template operator()<kBlockRows>();
      } else if (height == 4) {
        add.template operator()<4>();
      } else {
        add.template operator()<2>();
      }
      i += height;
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
      for (; k + 2 <= count; k += 2) {
        add_strip<2, 1, kTileRows>(tile.columns - j, vectors + k * kTileRows, tile, j,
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
  const char* ahead = claim(upcoming, 16 * tile.columns, tile.data);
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
  // Several outputs read the same values, which a band of columns keeps in the first cache.
  const size_t band = count > 3 ? 208 : tile.columns;
  for (size_t j = 0; j < tile.columns; j += band) {
    const DenseTile<double> part{tile.data + offset_of(tile, j), tile.rows,
                                 least(band, tile.columns - j), tile.panel_stride};
    for (size_t r = 0; r < tile.rows; r += Doubles::size) {
      size_t k = 0;
      for (; k + 3 <= count; k += 3) {
        predict_block<3>(part, r, coefs + k * stride + j, stride, out + k * kTileRows, upcoming);
      }
      for (; k < count; ++k) {
        predict_block<1>(part, r, coefs + k * stride + j, stride, out + k * kTileRows, upcoming);
      }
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

// Copies columns from `j` on, a vector's width of them, from whole squares of contiguous rows.
template <class Source>
void load_squares(const DenseColumns& source, size_t j, size_t first_row, size_t rows, double* out,
                  size_t stride) {
  const ptrdiff_t down = source.columns[j].stride;
  const Source* in =
      static_cast<const Source*>(source.columns[j].data) + ptrdiff_t(first_row) * down;
  const Doubles shift = Doubles::load_unaligned(source.shift + j);
  const auto copy = [&](auto load) {
    for (size_t r = 0; r < rows; r += Doubles::size) {
      Doubles square[Doubles::size];
      for (size_t i = 0; i < Doubles::size; ++i)
        square[i] = load(in + ptrdiff_t(r + i) * down) - shift;
      simd::transpose<double>(square);
      for (size_t i = 0; i < Doubles::size; ++i) square[i].store_aligned(out + i * stride + r);
    }
  };
  if (const size_t count = source.count - j; count < Doubles::size) {
    return copy([count](const Source* values) { return load_short<double>(values, count); });
  }
  copy([](const Source* values) { return load_whole<double>(values); });
}

template <class Source>
void load_column(const DenseColumn column, double shift, size_t first_row, size_t r, size_t rows,
                 double* out) {
  const Source* in = static_cast<const Source*>(column.data) + ptrdiff_t(first_row) * column.stride;
  for (; column.stride == 1 && r + Doubles::size <= rows; r += Doubles::size) {
    prefetch(in + r + rows);
    (load_whole<double>(in + r) - shift).store_aligned(out + r);
  }
  for (; r < rows; ++r) out[r] = in[ptrdiff_t(r) * column.stride] - shift;
}

void load_columns(const DenseColumns& source, size_t first_row, size_t rows, double* tile,
                  size_t stride) {
  size_t squared = 0;  // how many columns have their whole squares loaded
  const size_t whole = rows / Doubles::size * Doubles::size;
  for (; source.row_major && squared + 1 < source.count; squared += Doubles::size) {
    const auto load = source.columns[0].is_float32 ? load_squares<float> : load_squares<double>;
    load(source, squared, first_row, whole, tile + squared * stride, stride);
  }
  for (size_t j = whole == rows ? squared : 0; j < source.count; ++j) {
    const auto load = source.columns[j].is_float32 ? load_column<float> : load_column<double>;
    load(source.columns[j], source.shift[j], first_row, j < squared ? whole : 0, rows,
         tile + j * stride);
  }
}

// A square of this many products, and its factors, fill the registers.
constexpr size_t kSide = CLASSICA_AVX512 ? 4 : 3;

template <bool kDiagonal>
void add_square(const double* tile, size_t rows, size_t stride, size_t i, size_t j, double* lanes,
                Upcoming& upcoming) {
  const auto each = [](const auto& use) {
#pragma GCC unroll 16
    for (size_t k = 0; k < kSide * kSide; ++k) {
      if (!kDiagonal || k % kSide <= k / kSide) use(k / kSide, k % kSide);
    }
  };
  const auto place = [&](size_t a, size_t b) { return lanes + 8 * (triangle(i + a) + j + b); };
  const double *left = tile + i * stride, *right = kDiagonal ? left : tile + j * stride;
  const char* ahead = claim(upcoming, 16 * rows, left);
  Doubles sums[kSide][kSide];
  each([&](size_t a, size_t b) { sums[a][b] = Doubles::load_aligned(place(a, b)); });
  for (size_t r = 0; r < rows; r += Doubles::size) {
    for (size_t k = 0; k < Doubles::size; k += 4) prefetch(ahead + 16 * (r + k));
    each([&](size_t a, size_t b) {
      sums[a][b] = xsimd::fma(Doubles::load_aligned(left + a * stride + r),
                              Doubles::load_aligned(right + b * stride + r), sums[a][b]);
    });
  }
  each([&](size_t a, size_t b) { sums[a][b].store_aligned(place(a, b)); });
}

[[gnu::flatten]] void add_dots(const double* tile, size_t rows, size_t columns, size_t stride,
                               double* lanes, Upcoming upcoming) {
  for (size_t i = 0; i < columns; i += kSide) {
    for (size_t j = 0; j < i; j += kSide)
      add_square<false>(tile, rows, stride, i, j, lanes, upcoming);
    add_square<true>(tile, rows, stride, i, i, lanes, upcoming);
  }
}

double sum(const double* values, size_t n) {
  Doubles total(0.0);
  for (size_t i = 0; i < n; i += Doubles::size) total += simd::load_first(values + i, n - i);
  return xsimd::reduce_add(total);
}

}  // namespace
}  // namespace classica::linear

using namespace classica::linear;
CLASSICA_KERNELS(TileKernels<float>, load, weigh, add_gram, add_products)
CLASSICA_KERNELS(TileKernels<double>, load, weigh, add_gram, add_products)
CLASSICA_KERNELS(ColumnKernels, load_columns, add_dots)
CLASSICA_KERNELS(RowKernels, add_predictions, add_crossed, sum)
