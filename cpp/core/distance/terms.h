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
