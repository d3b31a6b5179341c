#pragma once

// The tree walker. One walk is a chain of dependent loads, so it interleaves many: the rows of a
// block in one tree, or the trees of a model for one row. No step branches on the data.

#include <bit>
#include <cmath>
#include <cstddef>

#include "core/runtime/prefetch.h"
#include "core/tree/tree.h"

namespace classica::tree {

constexpr size_t kMostWalks = 256;

struct WalkNeeds {
  bool missing = false, categories = false;
};

// 1 if a node sends a row right, given the row's cell of its feature, as in RowBlock; else 0.
template <bool kMissing = true, bool kCategories = true>
inline size_t goes_right(const Node& node, double cell, const uint32_t* sets) {
  const uint32_t test = node.test;
  size_t right = !(node.value >= cell);  // in this form it compiles to an add with carry
  if constexpr (kMissing) right &= test | !std::isnan(cell);
  if constexpr (kCategories) {
    const auto code = std::bit_cast<uint64_t>(cell);
    if (test & Node::kListed) [[unlikely]] {
      return sends_right(node, sets, static_cast<uint32_t>(code));
    }
    const uint64_t categorical = -static_cast<uint64_t>(test / Node::kCategorical & 1);
    const uint64_t bit = sets[(node.set_offset() + code / 32) & categorical] >> code % 32 & 1;
    right ^= (right ^ bit) & categorical;
  }
  return right;
}

namespace detail {

template <bool kMissing, bool kCategories>
inline const Node* step(const Node* node, const double* row, const uint32_t* sets) {
  const double cell = row[node->test >> Node::kFlagBits];
  return node + node->child + goes_right<kMissing, kCategories>(*node, cell, sets);
}

// Each pass moves every unfinished walk one step, and prefetches the node for the next pass.
template <bool kMissing, bool kCategories, class Walks>
void walk(const Walks walks, size_t n, const Node** leaves) {
  const Node* nodes[kMostWalks];
  decltype(walks.start(0)) tracks[kMostWalks];
  uint32_t ids[kMostWalks];
  for (uint32_t i = 0; i < n; ++i) {
    nodes[i] = walks.root(i);
    tracks[i] = walks.start(i);
    ids[i] = i;
  }
  for (int n_passes = 6; n > 0; n_passes = 3) {
    for (int pass = 0; pass < n_passes; ++pass) {
#pragma GCC unroll 4
      for (size_t i = 0; i < n; ++i) {
        nodes[i] =
            step<kMissing, kCategories>(nodes[i], walks.row(tracks[i]), walks.sets(tracks[i]));
        prefetch(nodes[i]);
      }
    }
    size_t n_unfinished = 0;
    for (size_t i = 0; i < n; ++i) {
      const Node* node = leaves[ids[i]] = nodes[i];
      nodes[n_unfinished] = node;
      tracks[n_unfinished] = tracks[i];
      ids[n_unfinished] = ids[i];
      n_unfinished += !node->is_leaf();
    }
    n = n_unfinished;
  }
}

}  // namespace detail

// Finds the leaves of up to kMostWalks walks. For walk i, `walks` gives the root(i) and a track,
// start(i). For a track it gives the row, laid out as in RowBlock, and the sets, never empty.
template <class Walks>
void walk(const Walks& walks, size_t n, WalkNeeds needs, const Node** leaves) {
  if (needs.categories) return detail::walk<true, true>(walks, n, leaves);
  if (needs.missing) return detail::walk<true, false>(walks, n, leaves);
  detail::walk<false, false>(walks, n, leaves);
}

inline const uint32_t* sets_of(const TreeView& tree) {
  static constexpr uint32_t kNone = 0;
  return tree.sets.empty() ? &kNone : tree.sets.data();
}

// Rows through one tree.
inline void walk_rows(const TreeView& tree, const double* const* rows, size_t n, bool has_missing,
                      const Node** leaves) {
  struct {
    const Node* nodes;
    const uint32_t* words;
    const double* const* rows;
    const Node* root(size_t) const { return nodes; }
    const double* start(size_t i) const { return rows[i]; }
    const double* row(const double* track) const { return track; }
    const uint32_t* sets(const double*) const { return words; }
  } const walks{tree.nodes.data(), sets_of(tree), rows};
  walk(walks, n, {has_missing, !tree.sets.empty()}, leaves);
}

// One row through several trees.
inline void walk_trees(const TreeView* trees, size_t n, const double* row, WalkNeeds needs,
                       const Node** leaves) {
  struct {
    const TreeView* trees;
    const double* cells;
    const Node* root(size_t i) const { return trees[i].nodes.data(); }
    const uint32_t* start(size_t i) const { return sets_of(trees[i]); }
    const double* row(const uint32_t*) const { return cells; }
    const uint32_t* sets(const uint32_t* track) const { return track; }
  } const walks{trees, row};
  walk(walks, n, needs, leaves);
}

// Number k of the `width` in a leaf's prediction.
inline double leaf_output(const TreeView& tree, const Node& leaf, size_t width, size_t k) {
  if (width == 1) return leaf.value;
  const auto row = static_cast<int64_t>(leaf.value);
  return row < 0 ? static_cast<size_t>(-1 - row) == k : tree.values[row * width + k];
}

// Adds a leaf's prediction, `width` numbers, to `out`.
inline void add_leaf(const TreeView& tree, const Node& leaf, size_t width, double* out) {
  if (width == 1) {
    *out += leaf.value;
  } else if (const auto row = static_cast<int64_t>(leaf.value); row < 0) {
    out[-1 - row] += 1;
  } else {
    for (size_t k = 0; k < width; ++k) out[k] += tree.values[row * width + k];
  }
}

}  // namespace classica::tree
