#include "core/tree/tree.h"

#include <algorithm>
#include <cmath>

#include "core/runtime/errors.h"

namespace classica::tree {
namespace {

constexpr size_t kWordsAlwaysBitset = 16;

size_t bitset_words(int32_t n_levels) { return n_levels / 32 + 1; }

bool set_in_range(const Node& node, std::span<const uint32_t> sets, int32_t n_levels) {
  if (node.set_offset() >= sets.size()) return false;
  const size_t room = sets.size() - node.set_offset();
  return node.test & Node::kListed ? sets[node.set_offset()] < room
                                   : bitset_words(n_levels) <= room;
}

}  // namespace

Node Tree::categorical(uint32_t feature, int32_t n_levels, std::span<const uint32_t> right_levels) {
  const uint64_t offset = sets.size();
  Node node = Node::numeric(feature, std::bit_cast<double>(offset), false);
  node.test |= Node::kCategorical;
  if (bitset_words(n_levels) > std::max(kWordsAlwaysBitset, right_levels.size())) {
    node.test |= Node::kListed;
    sets.push_back(static_cast<uint32_t>(right_levels.size()));
    sets.insert(sets.end(), right_levels.begin(), right_levels.end());
  } else {
    sets.resize(offset + bitset_words(n_levels));
    for (const uint32_t code : right_levels) sets[offset + code / 32] |= 1U << code % 32;
  }
  return node;
}

bool sends_right(const Node& node, const uint32_t* sets, uint32_t code) {
  const uint32_t* set = sets + node.set_offset();
  if (node.test & Node::kListed) return std::binary_search(set + 1, set + 1 + set[0], code);
  return set[code / 32] >> code % 32 & 1;
}

void validate(const TreeView& tree, std::span<const int32_t> n_levels, size_t width) {
  const size_t n_nodes = tree.nodes.size();
  require(n_nodes % 2 == 1 && n_nodes < 1U << 31, "a tree has an impossible number of nodes");
  const auto n_classes = static_cast<double>(width);
  const size_t n_value_rows = tree.values.size() / width;
  // Leaves and splits alternate at random, so the common checks avoid branches.
  std::vector<uint8_t> has_parent(n_nodes / 2 + 1);
  size_t n_splits = 0;
  bool sound = true;
  for (size_t i = 0; i < n_nodes; ++i) {
    const Node& node = tree.nodes[i];
    const size_t left = i + node.child;
    const bool is_split = !node.is_leaf();
    const bool row_exists =
        (node.value >= -n_classes) & (node.value < static_cast<double>(n_value_rows));
    const bool good_leaf = (node.test == 0) & !std::isnan(node.value) & ((width == 1) | row_exists);
    const bool good_split = (left % 2 == 1) & (left < n_nodes) & (node.feature() < n_levels.size());
    sound &= (is_split & good_split) | (!is_split & good_leaf);
    if (!sound) break;
    has_parent[(left + 1) / 2 * is_split] = 1;
    n_splits += is_split;
    const int32_t levels = n_levels[node.feature() * is_split] * is_split;
    if (levels > 0 || node.test & (Node::kCategorical | Node::kListed)) {
      sound = levels > 0 && node.test & Node::kCategorical && set_in_range(node, tree.sets, levels);
    }
  }
  require(sound, "a tree's node points outside the model");
  require(n_splits == n_nodes / 2 && std::ranges::count(has_parent, 0) == 0,
          "a tree's nodes do not form a tree");
}

}  // namespace classica::tree
