#pragma once

// Rows of float or double, read as doubles. For *.simd.cpp files only.

#include "core/distance/tile.h"
#include "core/simd/lanes.h"

namespace classica::distance {
namespace {  // NOLINT: each instruction set needs its own copy

using Doubles = Batch<double>;

// The first `count` values, or a whole vector of them, and then zeros.
CLASSICA_INLINE Doubles widened(const double* values, size_t count = Doubles::size) {
  return simd::load_first(values, count);
}

CLASSICA_INLINE Doubles widened(const float* values, size_t count = Doubles::size) {
#if CLASSICA_AVX512
  return _mm512_maskz_cvtps_pd(0xff, count >= 8 ? _mm256_loadu_ps(values)
                                                : _mm256_maskz_loadu_ps((1U << count) - 1, values));
#elif CLASSICA_AVX2
  return _mm256_cvtps_pd(count >= 4 ? _mm_loadu_ps(values)
                                    : _mm256_castps256_ps128(simd::load_first(values, count)));
#else
  return Doubles(values[0], count > 1 ? values[1] : 0.0F);
#endif
}

// A square of offsets from `origin`, for some rows in the lanes and the columns from `first` on.
template <class T>
CLASSICA_INLINE void read_columns(const T* values, size_t columns, const int32_t* rows,
                                  size_t first, Doubles origin, Doubles (&square)[Doubles::size]) {
  CLASSICA_UNROLL
  for (size_t i = 0; i < Doubles::size; ++i) {
    square[i] = widened(values + rows[i] * columns + first, columns - first) - origin;
  }
  simd::transpose(square);
}

// A squared distance, summed in the order that is quickest.
template <class T>
CLASSICA_INLINE double quick_square(const T* row, const double* centre, size_t columns) {
  constexpr size_t kLanes = Doubles::size;
  Doubles even(0.0), odd(0.0);
  const auto add = [&](Doubles sums, size_t at, size_t count) {
    return SquaredDifference::add(sums, widened(row + at, count), widened(centre + at, count));
  };
  size_t j = 0;
  for (; j + 2 * kLanes <= columns; j += 2 * kLanes) {
    even = add(even, j, kLanes);
    odd = add(odd, j + kLanes, kLanes);
  }
  for (; j < columns; j += kLanes) even = add(even, j, columns - j);
  return xsimd::reduce_add(even + odd);
}

}  // namespace
}  // namespace classica::distance
