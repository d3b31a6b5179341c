#pragma once

// The terms of each Metric, for *.simd.cpp files only. They give the bits of Metric::add.

#include "core/distance/metric.h"
#include "core/distance/tile.h"

namespace classica::distance {
namespace {  // NOLINT: each instruction set needs its own copy

struct UnfusedSquare {
  template <class B>
  static CLASSICA_INLINE B add(B sum, B row, B points) {
    const B difference = row - points;
    return sum + difference * difference;
  }
};

struct PowerOfDifference {
  double p;

  Batch<double> add(Batch<double> sum, Batch<double> row, Batch<double> points) const {
    const Batch<double> size = xsimd::abs(row - points);
    if (p == 3) return sum + size * size * size;
    if (p == 4) return sum + (size * size) * (size * size);
    alignas(64) double lanes[Batch<double>::size];
    size.store_aligned(lanes);
    for (double& lane : lanes) lane = Metric::power(lane, p);
    return sum + Batch<double>::load_aligned(lanes);
  }
};

// For the grid: each lane holds two 16-bit coordinates, and gains the sum of their two products.
struct PairDot {
  using Ints = Batch<int32_t>;

  static CLASSICA_INLINE Ints add(Ints sum, Ints row, Ints points) {
#if CLASSICA_AVX512 && defined(__GNUC__)
    // GCC copies the sum around each use of the intrinsic.
    __m512i result = sum;
    asm("vpdpwssd %2, %1, %0" : "+v"(result) : "v"(__m512i(row)), "v"(__m512i(points)));
    return result;
#elif CLASSICA_AVX512
    return _mm512_dpwssd_epi32(sum, row, points);
#elif CLASSICA_AVX2
    return sum + Ints(_mm256_madd_epi16(row, points));
#elif XSIMD_WITH_SSE2
    return sum + Ints(_mm_madd_epi16(row, points));
#else
    return sum + (row >> 16) * (points >> 16) + ((row << 16) >> 16) * ((points << 16) >> 16);
#endif
  }
};

template <class Action>
CLASSICA_INLINE void with_term(double p, const Action& action) {
  if (p == 2) return action(UnfusedSquare{});
  if (p == 1) return action(AbsoluteDifference{});
  if (p == kInfinity) return action(LargestDifference{});
  return action(PowerOfDifference{p});
}

// The position of the lowest set bit.
CLASSICA_INLINE int lowest_bit(uint64_t bits) {
#ifdef _MSC_VER
  unsigned long position;
  _BitScanForward64(&position, bits);
  return static_cast<int>(position);
#else
  return __builtin_ctzll(bits);
#endif
}

}  // namespace
}  // namespace classica::distance
