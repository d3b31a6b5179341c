#pragma once

// The tree walker. One walk is a chain of dependent loads, so it interleaves many: the rows of a
// block in one tree, or the trees of a model for one row. No step branches on the data.

#include <bit>
#include <cmath>
#include <cstddef>

#include "core/tree/tree.h"

namespace classica::tree {

constexpr size_t kMostWalks = 256;

struct WalkNeeds {
  bool missing = false, categories = false;
};

namespace detail {

template <bool kMissing, bool kCategories>
inline const Node* step(const Node* node, const double* row, const uint32_t* sets) {
  const uint32_t test = node->test;
  const double cell = row[test >> Node::kFlagBits];
  size_t right = cell > node->value;
  if constexpr (kMissing) right |= std::isnan(cell) & test;
  if constexpr (kCategories) {
    const auto code = std::bit_cast<uint64_t>(cell);
    if (test & Node::kListed) [[unlikely]] {
      return node + node->child + sends_right(*node, sets, static_cast<uint32_t>(code));
    }
    const uint64_t categorical = -static_cast<uint64_t>(test / Node::kCategorical & 1);
    const uint64_t bit = sets[(node->set_offset() + code / 32) & categorical] >> code % 32 & 1;
    right ^= (right ^ bit) & categorical;
  }
  return node + node->child + right;
}

template <bool kMissing, bool kCategories, class Walks>
void walk(const Walks& walks, size_t n, const Node** leaves) {
  constexpr size_t kTogether = 8;
  constexpr int kSteps = 3;
  uint32_t active[kMostWalks + kTogether];
  for (uint32_t i = 0; i < n; ++i) {
    active[i] = i;
    leaves[i] = walks.root(i);
  }
  while (n > 0) {
    for (size_t k = 0; k < kTogether; ++k) active[n + k] = active[n - 1];
    for (size_t start = 0; start < n; start += kTogether) {
      const uint32_t* ids = active + start;
      const Node* nodes[kTogether];
      for (size_t k = 0; k < kTogether; ++k) nodes[k] = leaves[ids[k]];
      for (int s = 0; s < kSteps; ++s) {
        for (size_t k = 0; k < kTogether; ++k) {
          nodes[k] = step<kMissing, kCategories>(nodes[k], walks.row(ids[k]), walks.sets(ids[k]));
        }
      }
      for (size_t k = 0; k < kTogether; ++k) leaves[ids[k]] = nodes[k];
    }
    size_t n_active = 0;
    for (size_t i = 0; i < n; ++i) {
      const uint32_t id = active[i];
      active[n_active] = id;
      n_active += !leaves[id]->is_leaf();
    }
    n = n_active;
  }
}

}  // namespace detail

// Finds the leaves of up to kMostWalks walks. For walk i, `walks` gives the tree's root(i), its
// sets(i), which must have at least one word, and a row(i) laid out as in RowBlock.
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
    const uint32_t* sets(size_t) const { return words; }
    const double* row(size_t i) const { return rows[i]; }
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
    const uint32_t* sets(size_t i) const { return sets_of(trees[i]); }
    const double* row(size_t) const { return cells; }
  } const walks{trees, row};
  walk(walks, n, needs, leaves);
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
