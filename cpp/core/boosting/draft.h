#pragma once

#include <vector>

#include "core/boosting/splitter.h"

namespace classica::boosting {

// A node of a growing tree. Children come after their parent, and the right one after the left.
struct DraftNode {
  Sums sums;
  Bounds bounds;
  Split split;
  uint32_t parent = 0, left = 0;  // `left` is 0 until the node's rows have been divided
  int depth = 0;
  uint64_t seed = 0;      // depends on the path alone, and not on the order of growth
  bool is_split = false;  // a node may be divided in advance, and yet stay a leaf
  double value = 0;       // what a leaf adds to the score

  Buffer<int64_t> histogram;     // all slabs, while the node may yet be divided
  std::vector<uint8_t> allowed;  // by column, or empty for all
};

// Keeps the two sides of a monotonic split on either side of a value within their bounds.
inline void narrow(int direction, double middle, Bounds& left, Bounds& right) {
  if (direction > 0) left.high = right.low = middle;
  if (direction < 0) left.low = right.high = middle;
}

struct Draft {
  std::vector<DraftNode> nodes;
  std::vector<uint32_t> splits, leaves;  // the tree's nodes; a split comes after its parent
  SplitRules rules;

  Division division(uint32_t node) const {
    return {node, nodes[node].left, nodes[node].split.feature, nodes[node].split.right_bins};
  }
};

}  // namespace classica::boosting
