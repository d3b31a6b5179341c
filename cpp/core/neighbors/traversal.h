#pragma once

// The one walk of the KD-tree, for *.simd.cpp files only. A visitor has
//
//   limit                        the reduced distance beyond which nothing is wanted
//   raise(bounds, branch)        may raise the bounds of a vector of branches
//   visit(leaf)                  looks at a leaf's points, and may lower the limit

#include <cstring>

#include "core/distance/terms.h"
#include "core/neighbors/kd_tree.h"

namespace classica::neighbors {
namespace {  // NOLINT: each instruction set needs its own copy

using Doubles = simd::Batch<double>;
constexpr size_t kLanes = Doubles::size;
constexpr int kLeafVectors = 4;
constexpr int32_t kLeafTile = kLeafVectors * kLanes;

// Visits the leaves near the box from `low` to `high`, the nearest branch of each node first. Each
// rounding in a bound is monotone, so no bound exceeds the computed distance to a point inside.
template <class Term, class Visitor>
void descend(const TreeView& tree, int32_t node, const double* low, const double* high,
             const Term& term, Visitor& visitor) {
  constexpr size_t kVectors = kFanOut / kLanes;
  const size_t first = node * kFanOut;
  const double* ends = tree.boxes + first * tree.points.columns * 2;
  const Doubles zero(0.0);
  Doubles::register_type sums[kVectors];
  for (auto& sum : sums) sum = zero;
  for (size_t j = 0; j < tree.points.columns; ++j, ends += 2 * kFanOut) {
    for (size_t v = 0; v < kVectors; ++v) {
      const Doubles above = Doubles::load_aligned(ends + v * kLanes) - high[j];
      const Doubles below = low[j] - Doubles::load_aligned(ends + kFanOut + v * kLanes);
      sums[v] = term.add(Doubles(sums[v]), xsimd::max(xsimd::max(above, below), zero), zero);
    }
  }

  // A key is a bound with the branch's number in its last bits: the least key names the nearest.
  using Keys = simd::Batch<uint64_t>;
  alignas(64) static constexpr uint64_t kNumbers[kFanOut] = {0, 1, 2, 3, 4, 5, 6, 7};
  alignas(64) double bounds[kFanOut];
  alignas(64) uint64_t keys[kFanOut];
  for (size_t v = 0; v < kVectors; ++v) {
    const Doubles bound = visitor.raise(Doubles(sums[v]), first + v * kLanes);
    bound.store_aligned(bounds + v * kLanes);
    const Keys rounded = xsimd::bitwise_cast<uint64_t>(bound) & Keys(~(kFanOut - 1));
    (rounded | Keys::load_aligned(kNumbers + v * kLanes)).store_aligned(keys + v * kLanes);
  }
  for (;;) {
    const auto least = [](uint64_t a, uint64_t b) { return a < b ? a : b; };
    const uint64_t key = least(least(least(keys[0], keys[1]), least(keys[2], keys[3])),
                               least(least(keys[4], keys[5]), least(keys[6], keys[7])));
    const uint64_t rounded = key & ~(kFanOut - 1);
    double bound;
    std::memcpy(&bound, &rounded, sizeof bound);
    if (!(bound <= visitor.limit)) return;  // a used key is a NaN
    const size_t nearest = key % kFanOut;
    keys[nearest] = ~uint64_t{0};
    if (bounds[nearest] > visitor.limit) continue;
    const Branch& branch = tree.branches[first + nearest];
    if (branch.node) {
      descend(tree, branch.node, low, high, term, visitor);
    } else {
      visitor.visit(branch);
    }
  }
}

// Calls take(distance, position) for those of a leaf's first `count` points that are within
// `limit`. adjust(distances, position) may raise a vector of distances first.
template <class Term, class Adjust, class Take>
CLASSICA_INLINE void scan(const TreeView& tree, const Branch& leaf, int32_t count,
                          const double* query, const Term& term, const double& limit,
                          const Adjust& adjust, const Take& take) {
  for (int32_t done = 0; done < count; done += kLeafTile) {
    alignas(64) double distances[kLeafTile];
    uint64_t within = 0;
    const auto compare = [&](int, const Doubles* sums) {
      for (int v = 0; v < kLeafVectors; ++v) {
        const Doubles adjusted = adjust(sums[v], leaf.first + done + v * kLanes);
        adjusted.store_aligned(distances + v * kLanes);
        within |= (adjusted <= Doubles(limit)).mask() << (v * kLanes);
      }
    };
    distance::tile<Term, 1, kLeafVectors>(&query, tree.points,
                                          leaf.panel * kPanelWidth<double> + done, compare, term);
    within &= (uint64_t{1} << (count - done < kLeafTile ? count - done : kLeafTile)) - 1;
    for (; within; within &= within - 1) {
      const int lane = distance::lowest_bit(within);
      take(distances[lane], leaf.first + done + lane);
    }
  }
}

}  // namespace
}  // namespace classica::neighbors
