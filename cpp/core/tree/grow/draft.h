#pragma once

#include <span>
#include <vector>

#include "core/runtime/random.h"
#include "core/tree/grow/problem.h"
#include "core/tree/grow/ranked_features.h"
#include "core/tree/tree.h"

namespace classica::tree {

struct DraftNode {
  explicit DraftNode(uint32_t begin = 0, uint32_t end = 0) : begin(begin), end(end) {}

  uint32_t begin, end;  // its samples
  uint32_t left = 0;    // 0 in a leaf
  uint32_t feature : 30 = 0;
  uint32_t saw_missing : 1 = 0, missing_right : 1 = 0;  // the side counts only if it saw some
  union {
    double threshold = 0;  // for a categorical split, the position of its levels in Draft::levels
    double weight;         // once finish_tree has passed the node
  };
  double gain = 0;  // the loss that a split removes; finish_tree gives a leaf its own loss
};

// A tree while it grows. Nodes know their samples, so any of them can still become a leaf.
struct Draft {
  std::vector<DraftNode> nodes;
  std::vector<uint32_t> levels;  // for each categorical split a count, then the codes that go right

  // Replaces the leaf `at` by another draft.
  void graft(size_t at, const Draft& branch, const RankedFeatures& features);
};

// Computes the leaves' predictions and each node's statistics. It uses up the draft.
Tree finish_tree(Draft& draft, std::span<const Sample> samples, const RankedFeatures& features,
                 const Targets& targets, const TreeOptions& options, Random random);

}  // namespace classica::tree
