#include "core/boosting/leaves.h"

#include <algorithm>
#include <cfloat>
#include <iterator>

#include "core/boosting/peers.h"
#include "core/runtime/parallel.h"

namespace classica::boosting {
namespace {

constexpr size_t kMostPooledResiduals = 1024;

// A Newton step on the log scale overshoots badly where the Hessian is small. The exact step
// grows only as its logarithm.
double damped(double step) {
  return std::abs(step) <= 1 ? step : std::copysign(1 + std::log(std::abs(step)), step);
}

// These losses have no curvature, so a leaf's step comes from its residuals.
void refit(const Context& context, Draft& draft, const Objective& objective, const RowLists& lists,
           const Options& options) {
  const auto collect = [&](uint32_t leaf) {
    std::vector<Weighted> residuals;
    for (size_t block = 0; block < lists.blocks().count; ++block) {
      const size_t first = lists.blocks().begin(block);
      for (const uint16_t place : lists.rows(block, leaf)) {
        residuals.push_back(objective.residual(first + place));
      }
    }
    return residuals;
  };
  std::vector<std::vector<Weighted>> pooled;
  if (options.peers) std::ranges::transform(draft.leaves, std::back_inserter(pooled), collect);
  pool(options.peers, pooled, kMostPooledResiduals);

  const double level = options.loss == Loss::kQuantile ? options.loss_parameter : 0.5;
  const size_t chunk = 1 + 2048 * draft.leaves.size() / lists.blocks().n_rows;
  parallel_chunks(context, draft.leaves.size(), chunk, [&](size_t k, size_t end, int) {
    for (; k < end; ++k) {
      auto residuals = options.peers ? std::move(pooled[k]) : collect(draft.leaves[k]);
      draft.nodes[draft.leaves[k]].value = options.loss == Loss::kHuber
                                               ? huber_centre(residuals, objective.huber_limit())
                                               : quantile(residuals, level);
    }
  });
}

// Refitted steps have another scale than the bounds that the tree grew under, so these are redone.
void make_monotonic(Draft& draft, std::span<const Feature> features, const Options& options) {
  std::vector<DraftNode>& nodes = draft.nodes;
  const auto count = [&](uint32_t node) {
    return static_cast<double>(draft.rules.count(nodes[node].sums));
  };
  for (auto split = draft.splits.rbegin(); split != draft.splits.rend(); ++split) {
    const uint32_t left = nodes[*split].left, right = left + 1;
    nodes[*split].value =
        (nodes[left].value * count(left) + nodes[right].value * count(right)) / count(*split);
  }
  for (const uint32_t split : draft.splits) {
    const DraftNode& node = nodes[split];
    DraftNode &left = nodes[node.left], &right = nodes[node.left + 1];
    left.bounds = right.bounds = node.bounds;
    narrow(options.directions[features[node.split.feature].column],
           std::clamp((left.value + right.value) / 2, node.bounds.low, node.bounds.high),
           left.bounds, right.bounds);
  }
  for (const uint32_t leaf : draft.leaves) {
    nodes[leaf].value =
        std::clamp(nodes[leaf].value, nodes[leaf].bounds.low, nodes[leaf].bounds.high);
  }
}

tree::Node node_for(const Split& split, const Feature& feature, tree::Tree& tree) {
  if (feature.kind == Feature::Kind::kNumbers) {
    const size_t bin = split.last_left_bin;
    tree::Node node = tree::Node::numeric(feature.column,
                                          bin < feature.edges.size() ? feature.edges[bin] : DBL_MAX,
                                          split.right_bins.has(feature.n_bins));
    if (split.saw_missing) node.test |= tree::Node::kSawMissing;
    return node;
  }
  std::vector<uint32_t> right(feature.bin_of_level.size());
  size_t n_right = 0;
  for (uint32_t level = 0; level < right.size(); ++level) {
    right[n_right] = level;
    n_right += split.right_bins.has(feature.bin_of_level[level]);
  }
  return tree.categorical(feature.column, static_cast<int32_t>(right.size() - 1),
                          std::span(right).first(n_right));
}

}  // namespace

void set_leaf_values(const Context& context, Draft& draft, const Packing& packing,
                     const Objective& objective, const RowLists& lists,
                     std::span<const Feature> features, const Options& options) {
  const bool on_log_scale = options.loss >= Loss::kTweedie;
  const bool is_refitted = !on_log_scale && options.loss != Loss::kSquared;
  if (is_refitted) refit(context, draft, objective, lists, options);
  if (is_refitted && !options.directions.empty()) make_monotonic(draft, features, options);
  for (const uint32_t leaf : draft.leaves) {
    DraftNode& node = draft.nodes[leaf];
    if (!is_refitted) {
      node.value = std::clamp(draft.rules.step(node.sums), node.bounds.low, node.bounds.high) *
                   (packing.hessian_scale / packing.gradient_scale);
    }
    node.value *= options.learning_rate;
    if (on_log_scale) node.value = damped(node.value);
  }
}

tree::Tree to_tree(const Draft& draft, const Packing& packing, std::span<const Feature> features,
                   const Scale& scale) {
  tree::Tree tree;
  std::vector<uint32_t> order{0};  // breadth first, whatever the order of growth
  order.reserve(2 * draft.splits.size() + 1);
  tree.nodes.reserve(order.capacity());
  for (size_t k = 0; k < order.size(); ++k) {
    const DraftNode& node = draft.nodes[order[k]];
    if (!node.is_split) {
      tree.nodes.push_back(tree::Node::leaf(node.value * scale.unit));
      continue;
    }
    tree.loss += node.split.gain;
    tree.nodes.push_back(node_for(node.split, features[node.split.feature], tree));
    tree.nodes.back().child = static_cast<uint32_t>(order.size() - k);
    order.push_back(node.left);
    order.push_back(node.left + 1);
  }
  tree.stats.reserve(order.size());
  for (const uint32_t id : order) {
    const DraftNode& node = draft.nodes[id];
    tree.stats.push_back({static_cast<float>(draft.rules.count(node.sums)),
                          node.is_split ? static_cast<float>(node.split.gain / tree.loss) : 0});
  }
  tree.loss *= packing.hessian_scale / packing.gradient_scale / packing.gradient_scale;
  return tree;
}

}  // namespace classica::boosting
