#include "core/tree/grow/pruning.h"

#include <algorithm>

namespace classica::tree {

// From the leaves up, a split absorbs the links below it that are stronger than itself, because
// they cannot outlast it. Each subtree's links are a heap, and the smaller merges into the larger.
std::vector<Link> weakest_links(const Draft& draft, double tree_weight) {
  const auto weaker = [](const Link& a, const Link& b) {
    return a.alpha < b.alpha || (a.alpha == b.alpha && a.node > b.node);
  };
  std::vector<std::vector<Link>> heaps(draft.nodes.size());
  for (auto i = static_cast<uint32_t>(draft.nodes.size()); i-- > 0;) {
    const DraftNode& node = draft.nodes[i];
    if (!node.left) continue;
    std::vector<Link> heap = std::move(heaps[node.left]), smaller = std::move(heaps[node.left + 1]);
    if (heap.size() < smaller.size()) heap.swap(smaller);
    for (const Link& link : smaller) {
      heap.push_back(link);
      std::ranges::push_heap(heap, weaker);
    }
    Link own{node.gain / tree_weight, node.gain, 1, i};
    while (!heap.empty() && heap.front().alpha >= own.alpha) {
      own.gain += heap.front().gain;
      own.n_splits += heap.front().n_splits;
      own.alpha = own.gain / own.n_splits / tree_weight;
      std::ranges::pop_heap(heap, weaker);
      heap.pop_back();
    }
    heap.push_back(own);
    std::ranges::push_heap(heap, weaker);
    heaps[i] = std::move(heap);
  }
  std::ranges::sort(heaps[0], weaker);
  return std::move(heaps[0]);
}

void prune(Draft& draft, double tree_weight, double alpha) {
  for (const Link& link : weakest_links(draft, tree_weight)) {
    if (link.alpha <= alpha) draft.nodes[link.node].left = 0;
  }
  std::vector<DraftNode> kept{draft.nodes[0]};
  for (size_t i = 0; i < kept.size(); ++i) {
    if (const uint32_t left = kept[i].left) {
      kept[i].left = static_cast<uint32_t>(kept.size());
      kept.push_back(draft.nodes[left]);
      kept.push_back(draft.nodes[left + 1]);
    }
  }
  draft.nodes = std::move(kept);
}

}  // namespace classica::tree
