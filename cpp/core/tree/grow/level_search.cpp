// FeatureSearch's splits of a categorical feature. Missing is a level like any other.

#include <algorithm>
#include <numeric>

#include "core/runtime/parallel.h"
#include "core/tree/grow/feature_search.h"

namespace classica::tree {
namespace {

constexpr size_t kMostSubsets = 2048, kMostOrders = 16, kEveryCut = SIZE_MAX;

// Ascending keys, ties by position. Counting has no branches, so it wins on short lists.
void order_by(const double* keys, size_t n, uint32_t* order) {
  if (n > 48) {
    std::iota(order, order + n, 0);
    std::sort(order, order + n, [&](uint32_t a, uint32_t b) {
      return keys[a] < keys[b] || (keys[a] == keys[b] && a < b);
    });
    return;
  }
  for (uint32_t i = 0; i < n; ++i) {
    size_t place = 0;
    for (size_t k = 0; k < n; ++k) place += (keys[k] < keys[i]) | ((keys[k] == keys[i]) & (k < i));
    order[place] = i;
  }
}

}  // namespace

bool FeatureSearch::search_levels(const NodeSums& node, CodeRange range, Random random,
                                  Split& best) {
  const size_t n_levels = rank_codes(node.n_samples, range);
  const size_t stride = round_up(n_levels, kTablePadding);
  int64_t* sums = room_for(level_sums_, node.n_channels * stride);
  kernels_.sum_buckets(node, {ranks_.data(), 0, 0, n_levels}, false, sums, stride);
  double* weights = room_for(level_weights_, n_levels);
  for (size_t level = 0; level < n_levels; ++level) {
    int64_t weight = node.by_class ? 0 : sums[node.n_targets * stride + level];
    for (size_t c = 0; node.by_class && c < node.n_targets; ++c) weight += sums[c * stride + level];
    weights[level] = static_cast<double>(weight);
  }
  uint32_t* order = room_for(level_order_, n_levels);
  room_for(level_is_left_, n_levels);

  Cut cut{best.score, 0};
  bool improved = false;
  const size_t n_orders = node.by_class && node.n_targets == 2 ? 1 : node.n_targets;
  const size_t most_subsets =
      options_.max_buckets ? std::min(options_.max_buckets, kMostSubsets) : kMostSubsets;
  if (options_.random_cuts) {
    std::iota(order, order + n_levels, 0);
    random.shuffle(std::span(order, n_levels));
    improved =
        try_level_order(node, n_levels, random.below(static_cast<uint32_t>(n_levels - 1)), cut);
  } else if (n_orders > 1 && n_levels < 32 && size_t{1} << (n_levels - 1) <= most_subsets) {
    improved = try_all_subsets(node, n_levels, cut);
  } else {
    // With one target, the best subset is a run of the levels sorted by their mean (Fisher 1958).
    // With several, this tries the order of each.
    double* means = room_for(level_means_, n_levels);
    const size_t first = n_orders > kMostOrders ? random.below(static_cast<uint32_t>(n_orders)) : 0;
    for (size_t k = 0; k < std::min(n_orders, kMostOrders); ++k) {
      const int64_t* target = sums + (first + k) % n_orders * stride;
      for (size_t level = 0; level < n_levels; ++level) {
        means[level] = static_cast<double>(target[level]) / weights[level];
      }
      order_by(means, n_levels, order);
      improved |= try_level_order(node, n_levels, kEveryCut, cut);
    }
  }
  if (!improved) return false;

  double left_weight = 0;
  for (size_t level = 0; level < n_levels; ++level)
    left_weight += weights[level] * level_is_left_[level];
  const bool left_is_lighter = 2 * left_weight < node.weight;
  best.score = cut.score;
  best.right_levels.resize(n_levels);
  size_t n_right = 0;
  for (size_t level = 0; level < n_levels; ++level) {
    best.right_levels[n_right] = distinct_[level];
    n_right += level_is_left_[level] == left_is_lighter;
  }
  best.right_levels.resize(n_right);
  return true;
}

// Subset s has the levels whose bits are set in s. The last level is never in it.
bool FeatureSearch::try_all_subsets(const NodeSums& node, size_t n_levels, Cut& best) {
  const size_t n_subsets = size_t{1} << (n_levels - 1), stride = round_up(n_subsets, kTablePadding);
  int64_t* sums = table(node, stride);
  for (size_t c = 0; c < node.n_channels; ++c) {
    const int64_t* by_level = &level_sums_[c * round_up(n_levels, kTablePadding)];
    int64_t* by_subset = sums + c * stride;
    std::fill_n(by_subset, kTablePadding, 0);
    for (size_t level = 0, size = 1; size < n_subsets; ++level, size *= 2) {
      for (size_t s = 0; s < size; ++s) by_subset[size + s] = by_subset[s] + by_level[level];
    }
  }
  if (!kernels_.best_in_table(node, sums, stride, n_subsets, best)) return false;
  for (size_t level = 0; level < n_levels; ++level)
    level_is_left_[level] = best.position >> level & 1;
  return true;
}

// Tries the cut after one place in level_order_, or after each.
bool FeatureSearch::try_level_order(const NodeSums& node, size_t n_levels, size_t only_cut,
                                    Cut& best) {
  const size_t stride = round_up(n_levels, kTablePadding);
  int64_t* sums = table(node, stride);
  for (size_t c = 0; c < node.n_channels; ++c) {
    int64_t *running = sums + c * stride, total = 0;
    for (size_t k = 0; k < n_levels; ++k)
      running[k] = total += level_sums_[c * stride + level_order_[k]];
    if (only_cut != kEveryCut) running[0] = running[only_cut];
  }
  const bool every = only_cut == kEveryCut;
  if (!kernels_.best_in_table(node, sums, stride, every ? n_levels - 1 : 1, best)) return false;
  const size_t last_left = every ? best.position : only_cut;
  for (size_t k = 0; k < n_levels; ++k) level_is_left_[level_order_[k]] = k <= last_left;
  return true;
}

}  // namespace classica::tree
