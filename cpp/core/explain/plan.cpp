#include "core/explain/plan.h"

#include <algorithm>

#include "core/tree/predict/walker.h"

namespace classica::explain {
namespace {

using tree::Node;
using tree::NodeStats;
using tree::TreeView;

// The children's weights alone are used, since a parent's is rounded apart from theirs.
double left_share(const NodeStats* children) {
  const double left = children[0].weight, share = left / (left + children[1].weight);
  return share >= 0 && share <= 1 ? share : 0.5;
}

}  // namespace

void Plan::summarise(const TreeView& tree, const NodeStats* stats, size_t width, size_t output) {
  means_.resize(tree.nodes.size());
  varies_.resize(tree.nodes.size());
  for (size_t i = tree.nodes.size(); i-- > 0;) {
    const Node& node = tree.nodes[i];
    if (node.is_leaf()) {
      means_[i] = tree::leaf_output(tree, node, width, output);
      varies_[i] = false;
      continue;
    }
    const size_t left = i + node.child, right = left + 1;
    const double gap = means_[left] - means_[right];
    means_[i] = means_[right] + left_share(stats + left) * gap;
    varies_[i] = varies_[left] | varies_[right] | (gap != 0);
  }
  mean = means_[0];
}

void Plan::open(const TreeView& tree, const NodeStats* stats, uint32_t node, uint32_t slot,
                uint32_t n_features) {
  const uint32_t left = node + tree.nodes[node].child;
  const uint32_t column = columns_[tree.nodes[node].feature()];
  const Branch earlier = latest_[column];
  n_features += earlier.rows == 0;
  path_.push_back({static_cast<uint32_t>(splits.size()), slot, n_features, 0});
  splits.push_back({left_share(stats + left),
                    earlier.share,
                    {means_[left], means_[left + 1]},
                    node,
                    column,
                    earlier.rows});
  n_slots = std::max<size_t>(n_slots, slot + 1);
  // The integrand's degree is one less than the number of features on a path.
  n_points = std::max<size_t>(n_points, (n_features + 1) / 2);
}

void Plan::make(const TreeView& tree, const NodeStats* stats, size_t width, size_t output) {
  splits.clear();
  steps.clear();
  n_slots = n_points = 0;
  summarise(tree, stats, width, output);
  if (varies_[0]) open(tree, stats, 0, 0, 0);
  while (!path_.empty()) {
    const auto [index, slot, n_features, side] = path_.back();
    const Split split = splits[index];
    const uint32_t left = split.node + tree.nodes[split.node].child;
    ++path_.back().n_sides_done;
    if (side == 2) {
      const auto kind =
          static_cast<Step::Kind>(Step::kJoin + !varies_[left] + 2 * !varies_[left + 1]);
      steps.push_back({index, slot, 0, kind});
      latest_[split.column] = {split.on_path, split.earlier_share};
      path_.pop_back();
    } else if (varies_[left + side]) {
      const auto child = static_cast<uint8_t>(1 + side * varies_[left]);
      const double share = side == 0 ? split.left_share : 1 - split.left_share;
      steps.push_back({index, slot, child, side == 0 ? Step::kEnterLeft : Step::kEnterRight});
      latest_[split.column] = {2 * index + 1 + side, split.earlier_share * share};
      open(tree, stats, left + side, slot + child, n_features);
    }
  }
}

}  // namespace classica::explain
