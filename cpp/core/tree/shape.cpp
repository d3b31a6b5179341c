#include "core/tree/shape.h"

#include "core/runtime/errors.h"

namespace classica::tree {
namespace {

size_t left_child(std::span<const Node> nodes, size_t i) {
  require(i + nodes[i].child + 1 < nodes.size(), "a tree's node points outside the tree");
  return i + nodes[i].child;
}

}  // namespace

std::vector<int64_t> depths(std::span<const Node> nodes) {
  std::vector<int64_t> depth(nodes.size());
  for (size_t i = 0; i < nodes.size(); ++i) {
    if (nodes[i].is_leaf()) continue;
    const size_t left = left_child(nodes, i);
    depth[left] = depth[left + 1] = depth[i] + 1;
  }
  return depth;
}

void sum_over_subtrees(std::span<const Node> nodes, std::span<double> values) {
  require(!nodes.empty() && values.size() % nodes.size() == 0, "expected a row for each node");
  const size_t width = values.size() / nodes.size();
  for (size_t i = nodes.size(); i-- > 0;) {
    if (nodes[i].is_leaf()) continue;
    const size_t left = left_child(nodes, i) * width;
    for (size_t k = 0; k < width; ++k)
      values[i * width + k] += values[left + k] + values[left + width + k];
  }
}

}  // namespace classica::tree
