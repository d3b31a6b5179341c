#include "core/tree/grow/draft.h"

#include <cfloat>
#include <cmath>

namespace classica::tree {
namespace {

struct Totals {
  double weight = 0, loss = 0;
};

// A pure leaf needs no row of values.
Totals summarise_classes(std::span<const Sample> samples, const Targets& targets, Tree& tree,
                         Node& leaf) {
  Totals totals;
  for (const Sample& sample : samples) totals.weight += targets.weight(sample);
  bool pure = true;
  for (const Sample& sample : samples) pure &= sample.target == samples[0].target;
  if (pure) {
    leaf = Node::leaf(targets.width == 1 ? 1 : -1 - samples[0].target);
    return totals;
  }
  const size_t row = tree.values.size() / targets.width;
  leaf = Node::leaf(static_cast<double>(row));
  tree.values.resize(tree.values.size() + targets.width);
  const std::span shares = std::span(tree.values).last(targets.width);
  for (const Sample& sample : samples)
    shares[static_cast<size_t>(sample.target)] += targets.weight(sample);
  for (double& share : shares) {
    if (share == 0) continue;
    const double weight = share;
    share /= totals.weight;
    totals.loss += weight * (targets.criterion == Criterion::kGini ? 1 - share : -std::log2(share));
  }
  return totals;
}

Totals summarise_responses(std::span<const Sample> samples, const Targets& targets, Tree& tree,
                           Node& leaf) {
  Totals totals;
  for (const Sample& sample : samples) totals.weight += targets.weight(sample);
  if (targets.width > 1) {
    const size_t row = tree.values.size() / targets.width;
    leaf = Node::leaf(static_cast<double>(row));
  }
  for (size_t k = 0; k < targets.width; ++k) {
    // Measured from one of the targets, the mean of equal targets is exact.
    double mean = targets.response(samples[0], k);
    if (samples.size() > 1) {
      double excess = 0;
      for (const Sample& sample : samples)
        excess += targets.weight(sample) * (targets.response(sample, k) - mean);
      mean += excess / totals.weight;
      for (const Sample& sample : samples) {
        const double y = targets.response(sample, k);
        const double loss = targets.criterion == Criterion::kSquaredError ? (y - mean) * (y - mean)
                            : y > 0 && mean > 0                           ? y * std::log(y / mean)
                                                                          : 0;
        totals.loss += targets.weight(sample) * loss / static_cast<double>(targets.width);
      }
    }
    if (targets.width == 1) {
      leaf = Node::leaf(mean);
    } else {
      tree.values.push_back(mean);
    }
  }
  return totals;
}

double draw_target(std::span<const Sample> samples, const Targets& targets, double place) {
  for (const Sample& sample : samples.first(samples.size() - 1)) {
    place -= targets.weight(sample);
    if (place < 0) return sample.target;
  }
  return samples.back().target;
}

// One target for each leaf. The leaves of a small branch share one from the whole branch: otherwise
// the trees draw from the same few neighbours, and the intervals are far too narrow.
std::vector<double> draw_targets(const Draft& draft, std::span<const Sample> samples,
                                 const Targets& targets, Random random) {
  constexpr size_t kSmallBranch = 32;
  std::vector<double> drawn(draft.nodes.size(), NAN);
  for (uint32_t i = 0; i < drawn.size(); ++i) {
    const DraftNode& node = draft.nodes[i];
    const auto own = samples.subspan(node.begin, node.end - node.begin);
    if (std::isnan(drawn[i]) && (!node.left || own.size() <= kSmallBranch))
      drawn[i] = draw_target(own, targets, random.uniform() * node.weight);
    const uint32_t heir = std::max(node.left, i);  // a leaf is its own
    drawn[heir] = drawn[heir + (node.left != 0)] = drawn[i];
  }
  return drawn;
}

}  // namespace

void Draft::graft(size_t at, const Draft& branch, const RankedFeatures& features) {
  const auto first = static_cast<uint32_t>(nodes.size());
  for (size_t i = 0; i < branch.nodes.size(); ++i) {
    DraftNode node = branch.nodes[i];
    if (node.left) {
      node.left += first - 1;
      if (features[node.feature].is_categorical)
        node.threshold += static_cast<double>(levels.size());
    }
    (i == 0 ? nodes[at] : nodes.emplace_back()) = node;
  }
  levels.insert(levels.end(), branch.levels.begin(), branch.levels.end());
}

Tree finish_tree(Draft& draft, std::span<const Sample> samples, const RankedFeatures& features,
                 const Targets& targets, const TreeOptions& options, Random random) {
  const size_t n_nodes = draft.nodes.size();
  Tree tree;
  tree.nodes.resize(n_nodes);
  tree.stats.resize(n_nodes);
  if (options.keep_row_counts) tree.n_rows.resize(n_nodes);

  // Leaves from the front and splits from the back spare a branch that could not be predicted.
  Buffer<uint32_t> order(n_nodes);
  size_t n_leaves = 0;
  for (uint32_t i = 0; i < n_nodes; ++i) {
    order[n_leaves] = order[n_nodes - 1 - (i - n_leaves)] = i;
    n_leaves += draft.nodes[i].left == 0;
  }

  const auto summarise = targets.by_class() ? summarise_classes : summarise_responses;
  for (const uint32_t i : std::span(order).first(n_leaves)) {
    DraftNode& leaf = draft.nodes[i];
    const auto own = samples.subspan(leaf.begin, leaf.end - leaf.begin);
    const Totals totals = summarise(own, targets, tree, tree.nodes[i]);
    leaf.weight = totals.weight;
    leaf.gain = totals.loss;
    if (options.keep_row_counts) {
      for (const Sample& sample : own) tree.n_rows[i] += targets.rows(sample);
    }
  }
  for (const uint32_t i : std::span(order).subspan(n_leaves)) {  // children first
    DraftNode& node = draft.nodes[i];
    const double left = draft.nodes[node.left].weight, right = draft.nodes[node.left + 1].weight;
    if (options.keep_row_counts)
      tree.n_rows[i] = tree.n_rows[node.left] + tree.n_rows[node.left + 1];
    if (const RankedColumn& column = features[node.feature]; column.is_categorical) {
      const uint32_t* levels = &draft.levels[static_cast<size_t>(node.threshold)];
      tree.nodes[i] =
          tree.categorical(node.feature, column.codes.missing_code, {levels + 1, levels[0]});
    } else {
      const bool missing_right = node.saw_missing ? node.missing_right : right >= left;
      tree.nodes[i] = Node::numeric(node.feature, node.threshold, missing_right);
      tree.nodes[i].test |= node.saw_missing ? Node::kSawMissing : 0;
    }
    tree.nodes[i].child = node.left - i;
    node.weight = left + right;
  }
  if (options.keep_drawn_targets)
    tree.drawn_targets = draw_targets(draft, samples, targets, random);

  for (const DraftNode& node : draft.nodes) tree.loss += node.gain;
  for (size_t i = 0; i < n_nodes; ++i) {
    tree.stats[i] = {
        static_cast<float>(std::clamp<double>(draft.nodes[i].weight, FLT_MIN, FLT_MAX)),
        static_cast<float>(tree.loss > 0 ? draft.nodes[i].gain / tree.loss : 0)};
  }
  tree.values.shrink_to_fit();
  tree.sets.shrink_to_fit();
  return tree;
}

}  // namespace classica::tree
