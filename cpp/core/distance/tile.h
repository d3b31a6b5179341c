#pragma once

// The blocked distance kernel, for *.simd.cpp files only.
//
// It pairs rows, which are read in place and broadcast, with packed points, which fill the lanes.
// A tile of sums stays in registers over all the columns and then goes to the caller's epilogue, so
// no distance is stored unless the epilogue stores it. Each sum adds its columns in order: its bits
// don't depend on the tile that it falls in.

#include "core/distance/panels.h"
#include "core/simd/kernel.h"

#ifdef _MSC_VER
#define CLASSICA_INLINE __forceinline
#define CLASSICA_UNROLL
#else
#define CLASSICA_INLINE inline __attribute__((always_inline))
#define CLASSICA_UNROLL _Pragma("GCC unroll 16")
#endif

namespace classica::distance {
namespace {  // NOLINT: each instruction set needs its own copy

using simd::Batch;

// Terms: how one column joins a sum. Dot costs half of the others, but its caller must centre the
// points before expanding a square.
struct Dot {
  template <class B>
  static CLASSICA_INLINE B add(B sum, B row, B points) {
    return xsimd::fma(row, points, sum);
  }
};

struct SquaredDifference {
  template <class B>
  static CLASSICA_INLINE B add(B sum, B row, B points) {
    const B difference = row - points;
    return xsimd::fma(difference, difference, sum);
  }
};

struct AbsoluteDifference {
  template <class B>
  static CLASSICA_INLINE B add(B sum, B row, B points) {
    return sum + xsimd::abs(row - points);
  }
};

struct LargestDifference {
  template <class B>
  static CLASSICA_INLINE B add(B sum, B row, B points) {
    return xsimd::max(sum, xsimd::abs(row - points));
  }
};

// The largest tile that the registers hold: rows, by vectors of points.
constexpr int kTileRows = 6;
constexpr int kTileVectors = CLASSICA_AVX512 ? 4 : 2;

// One tile: `Rows` rows against `Vectors` vectors of points from `point`, which is a multiple of
// the points in the tile or of the panel width. Calls epilogue(r, sums) with each row's vectors.
template <class Term, int Rows, int Vectors, class T, class Epilogue>
CLASSICA_INLINE void tile(const T* const* rows, PanelView<T> panels, size_t point,
                          const Epilogue& epilogue, const Term& term = {}) {
  using B = Batch<T>;
  constexpr size_t kWidth = kPanelWidth<T>;
  const size_t panel_size = panels.columns * kWidth;
  const T* column = panels.data + point / kWidth * panel_size + point % kWidth;
  // Bare registers, because GCC keeps a large array of xsimd batches in memory.
  typename B::register_type sums[Rows * Vectors];
  CLASSICA_UNROLL
  for (int i = 0; i < Rows * Vectors; ++i) sums[i] = B(T{});
  for (size_t j = 0; j < panels.columns; ++j, column += kWidth) {
    typename B::register_type points[Vectors];
    CLASSICA_UNROLL
    for (int v = 0; v < Vectors; ++v) {
      points[v] =
          B::load_aligned(column + v * B::size / kWidth * panel_size + v * B::size % kWidth);
    }
    CLASSICA_UNROLL
    for (int r = 0; r < Rows; ++r) {
      const B row(rows[r][j]);
      CLASSICA_UNROLL
      for (int v = 0; v < Vectors; ++v) {
        sums[r * Vectors + v] = term.add(B(sums[r * Vectors + v]), row, B(points[v]));
      }
    }
  }
  CLASSICA_UNROLL
  for (int r = 0; r < Rows; ++r) {
    B row_sums[Vectors];
    CLASSICA_UNROLL
    for (int v = 0; v < Vectors; ++v) row_sums[v] = sums[r * Vectors + v];
    epilogue(r, row_sums);
  }
}

// Calls epilogue(row, point, sums) for every row and for the points in [begin, end). `sums` is an
// array of kTileVectors vectors, which holds the consecutive points from `point` on.
//
// rows[i] points to contiguous values. `begin` is a multiple of kPanelGroup<T>, and the lanes run
// past `end` by up to the next multiple. A row meets its points in ascending order. The rows are
// reread for each tile of points, so pass no more of them than the L2 cache holds.
template <class Term, class T, class Epilogue>
void for_each_tile(const T* const* rows, size_t n_rows, PanelView<T> panels, size_t begin,
                   size_t end, const Epilogue& epilogue, const Term& term = {}) {
  for (size_t point = begin; point < end; point += kTileVectors * Batch<T>::size) {
    size_t row = 0;
    const auto sweep = [&]<int Rows>() {
      for (; row + Rows <= n_rows; row += Rows) {
        const auto pass_on = [&](int r, const Batch<T>* sums) { epilogue(row + r, point, sums); };
        tile<Term, Rows, kTileVectors>(rows + row, panels, point, pass_on, term);
      }
    };
    sweep.template operator()<kTileRows>();
    sweep.template operator()<2>();
    sweep.template operator()<1>();
  }
}

// The same, one vector at a time: epilogue(row, point, Batch<T> sums).
template <class Term, class T, class Epilogue>
void for_each_vector(const T* const* rows, size_t n_rows, PanelView<T> panels, size_t begin,
                     size_t end, const Epilogue& epilogue) {
  for_each_tile<Term>(rows, n_rows, panels, begin, end,
                      [&](size_t row, size_t point, const Batch<T>* sums) {
                        CLASSICA_UNROLL
                        for (int v = 0; v < kTileVectors; ++v)
                          epilogue(row, point + v * Batch<T>::size, sums[v]);
                      });
}

}  // namespace
}  // namespace classica::distance
