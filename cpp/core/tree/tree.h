#pragma once

#include <bit>
#include <cstdint>
#include <span>
#include <vector>

namespace classica::tree {

// One node, laid out as model files hold it. The root is first, and children follow their parent.
struct Node {
  static constexpr uint32_t kMissingRight = 1, kCategorical = 2, kListed = 4;
  static constexpr uint32_t kSawMissing = 8;  // the side for missing numbers was learnt from some
  static constexpr uint32_t kFlagBits = 4;
  static constexpr uint32_t kMostFeatures = (1U << (32 - kFlagBits)) - 2;

  // Numeric split: a row goes right if its value is above this.
  // Categorical split: its bits are the offset in Tree::sets of the levels that go right.
  // Leaf: the prediction, if that is one number. Otherwise a row of Tree::values, or -1 - k for a
  // prediction that is 1 in place k and 0 elsewhere.
  double value;
  uint32_t child;  // the distance to the left child, which the right one follows; 0 in a leaf
  uint32_t test;   // (feature + 1) << kFlagBits | flags; 0 in a leaf

  static Node leaf(double value) { return {value, 0, 0}; }
  static Node numeric(uint32_t feature, double threshold, bool missing_right) {
    return {threshold, 0, (feature + 1) << kFlagBits | (missing_right ? kMissingRight : 0)};
  }

  bool is_leaf() const { return child == 0; }
  uint32_t feature() const { return (test >> kFlagBits) - 1; }
  uint64_t set_offset() const { return std::bit_cast<uint64_t>(value); }
};

struct NodeStats {
  float weight;  // of the training rows that reached the node
  // As a share of Tree::loss: the loss that a split removes, or that remains in a leaf.
  float loss_share;
};

// What prediction needs of a tree.
struct TreeView {
  std::span<const Node> nodes;
  std::span<const double> values;
  std::span<const uint32_t> sets;
};

struct Tree {
  std::vector<Node> nodes;
  std::vector<NodeStats> stats;
  std::vector<double> values;
  // Sets of level codes, where the code n_levels means missing. Each is a bitset or, for few of
  // many levels (Node::kListed), a count followed by that many sorted codes.
  std::vector<uint32_t> sets;
  double loss = 0;
  // Optional, by node: the training rows in it, and the target of a random one of a leaf's rows.
  std::vector<uint32_t> n_rows;
  std::vector<double> drawn_targets;

  TreeView view() const { return {nodes, values, sets}; }

  // Stores a set, given in ascending order, and returns the node that sends it right.
  Node categorical(uint32_t feature, int32_t n_levels, std::span<const uint32_t> right_levels);
};

// Whether a categorical split sends a level code right.
bool sends_right(const Node& node, const uint32_t* sets, uint32_t code);

// A threshold t with low <= t < high: their midpoint, if that is a different number from high.
inline double threshold_between(double low, double high) {
  const double middle = low / 2 + high / 2;
  return middle >= low && middle < high ? middle : low;
}

// Throws unless the arrays form a tree whose every index is in range. `width` counts the numbers
// in one leaf's prediction.
void validate(const TreeView& tree, std::span<const int32_t> n_levels, size_t width);

}  // namespace classica::tree
