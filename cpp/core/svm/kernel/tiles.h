#pragma once

// The vector code behind kernel values. A tile holds up to kTileSources rows of kTileTargets
// values.

#include <cstddef>
#include <cstdint>

#include "core/distance/panels.h"
#include "core/svm/kernel/kernel.h"

namespace classica::svm {

constexpr size_t kTileSources = 48;
template <class T>
constexpr size_t kTileTargets = kPanelGroup<T>;

template <class T>
struct Tile {
  T* values;
  size_t sources, targets;
};

template <class T>
struct SparsePoint {
  const T* values;
  const int32_t* indices;
  size_t length;
};

template <class T>
struct TileKernels {
  // Dot products with the packed targets from `first` on; or, if `by_difference`, minus half of the
  // squared distances.
  void (*dense_products)(const T* const* sources, PanelView<T> targets, size_t first,
                         bool by_difference, Tile<T> tile);

  // Dot products with scattered sources: table[slots[column] * kTileSources + source].
  void (*sparse_products)(const T* table, const int32_t* slots, const SparsePoint<T>* targets,
                          Tile<T> tile);

  // Replaces each product p by link(p + source offset + target offset): 2^x, tanh(x) or x^degree.
  void (*apply_link)(KernelKind kind, int degree, const T* source_offsets, const T* target_offsets,
                     Tile<T> tile);

  // sums[t] += sum over k of factors[k] * (row sources[k] of the tile)[t], for all kTileTargets.
  void (*add_rows)(const T* tile, const uint8_t* sources, const T* factors, size_t n, double* sums);
};

}  // namespace classica::svm
