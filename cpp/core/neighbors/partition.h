#pragma once

#include <vector>

#include "core/distance/points.h"

namespace classica::neighbors {

// A node stands for up to seven binary splits, so that one vector tests all of its boxes.
constexpr size_t kFanOut = 8;

// A range of positions in the tree's order. An unused branch is empty.
struct Branch {
  int32_t first = 0, count = 0;
  int32_t node = 0;   // the node that divides it; 0 for a leaf
  int32_t panel = 0;  // where a leaf's points are packed
};

// The shape of a KD-tree. Equal points share a leaf, and only a leaf of equal points is larger than
// the leaf size. The rows of a leaf ascend.
struct Partition {
  Buffer<int32_t> order;         // the row at each position
  std::vector<Branch> branches;  // kFanOut for each node; a node comes after its parent
};

Partition partition(const Context& context, PointsView points, size_t leaf_size);

}  // namespace classica::neighbors
