#pragma once

#include <span>
#include <vector>

#include "core/runtime/random.h"
#include "core/tree/grow/problem.h"
#include "core/tree/grow/ranked_features.h"
#include "core/tree/tree.h"

namespace classica::tree {

enum class MissingSide : uint8_t { kLeft, kRight, kHeavier };

struct DraftNode {
  uint32_t begin = 0, end = 0;  // its samples
  uint32_t left = 0;            // 0 in a leaf
  uint32_t feature = 0;
  double threshold = 0;  // for a categorical split, the position of its levels in Draft::levels
  double gain = 0;
  MissingSide missing = MissingSide::kHeavier;
};

// A tree while it grows. Nodes know their samples, so any of them can still become a leaf.
struct Draft {
  std::vector<DraftNode> nodes;
  std::vector<uint32_t> levels;  // for each categorical split a count, then the codes that go right

  // Replaces the leaf `at` by another draft.
  void graft(size_t at, const Draft& branch, const RankedFeatures& features);
};

// Computes the leaves' predictions and each node's statistics.
Tree finish_tree(const Draft& draft, std::span<const Sample> samples,
                 const RankedFeatures& features, const Targets& targets, const TreeOptions& options,
                 Random random);

}  // namespace classica::tree
