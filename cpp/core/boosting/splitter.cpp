#include "core/boosting/splitter.h"

#include <algorithm>
#include <bit>
#include <cstring>

#include "core/simd/dispatch.h"

namespace classica::boosting {
namespace {

constexpr size_t kRoom = 256 + 8;
// Levels are ordered by their step, shrunk as if each had this many more rows at the node's mean.
constexpr double kLevelPriorRows = 25;
// The best division of k levels of pure noise gains about this many times k - 1 noise gains.
constexpr double kChanceGainPerLevel = 0.64;

Sums operator-(Sums a, Sums b) { return {a.gradient - b.gradient, a.mass - b.mass}; }
Sums operator+(Sums a, Sums b) { return {a.gradient + b.gradient, a.mass + b.mass}; }

}  // namespace

struct Splitter::Search {
  const SplitRules& rules;
  decltype(SplitKernels::score_cuts) score_cuts;
  Cuts cuts;
  double node_score;  // what a split must beat
  Split best;
  // If the best is a cut of ordered bins, it is located only once no other can beat it.
  double ordered_score = -HUGE_VAL;
  bool missing_left = false;
};

Splitter::Splitter(std::span<const Feature> features, const Slabs& slabs,
                   std::span<const int> directions)
    : features_(features),
      slabs_(slabs),
      directions_(directions),
      scores_(kRoom),
      best_scores_(kRoom),
      sorted_(2 * kRoom, 0) {}

Split Splitter::best(const Slab& slab, Histogram histogram, const SplitRules& rules, Bounds bounds,
                     const uint8_t* allowed) {
  const auto bins_of = [&](uint32_t f) {
    const size_t offset = slabs_.places[f].offset;
    return Histogram{histogram.gradients + offset, histogram.masses + offset};
  };
  const Sums total = histogram[slabs_.places[slab.features[0]].size - 1];
  const double step = std::clamp(rules.step(total), bounds.low, bounds.high);
  const double own =
      -step * (2 * static_cast<double>(total.gradient) + (rules.hessian(total) + rules.l2) * step);
  // The margin keeps rounding error from passing for a gain.
  Search search{
      rules, simd::kernels<SplitKernels>().score_cuts, {}, own + std::abs(own) * 1e-13, {}};
  search.cuts.total = total;
  search.cuts.bounds = bounds;

  const bool is_sparse = slab.is_sparse();
  const int64_t most_zeros = rules.count(total) - rules.min_rows;
  for (const uint32_t f : slab.features) {
    const Histogram bins = bins_of(f);
    if (is_sparse) {
      const uint32_t zero = slabs_.places[f].zero_bin;
      if (rules.count(zero ? bins[zero] - bins[zero - 1] : bins[0]) > most_zeros) continue;
    }
    if (allowed && !allowed[features_[f].column]) continue;
    features_[f].kind == Feature::Kind::kLevels ? try_levels(search, f, bins)
                                                : try_ordered(search, f, bins);
  }
  const bool is_ordered = search.ordered_score > -HUGE_VAL;
  return is_ordered ? describe_ordered(search, bins_of(search.best.feature)) : search.best;
}

void Splitter::try_ordered(Search& search, uint32_t f, Histogram bins) {
  const Feature& feature = features_[f];
  Cuts& cuts = search.cuts;
  const Sums missing = cuts.total - bins[feature.n_bins - 1];
  cuts.gradients = bins.gradients;
  cuts.masses = bins.masses;
  cuts.direction = directions_.empty() ? 0 : directions_[feature.column];
  for (int missing_left = 0; missing_left <= (missing.mass != 0); ++missing_left) {
    cuts.size = feature.n_bins - (missing_left || missing.mass == 0);
    cuts.also_left = missing_left ? missing : Sums{};
    const double score = search.score_cuts(cuts, search.rules, scores_.data());
    if (score - search.node_score <= search.best.gain) continue;
    search.best.gain = score - search.node_score;
    search.best.feature = f;
    search.ordered_score = score;
    search.missing_left = missing_left;
    scores_.swap(best_scores_);
  }
}

Split Splitter::describe_ordered(const Search& search, Histogram bins) const {
  Split split = search.best;
  const uint32_t n_bins = features_[split.feature].n_bins;
  const Sums total = search.cuts.total, missing = total - bins[n_bins - 1];
  uint32_t first = 0;
  while (best_scores_[first] != search.ordered_score) ++first;
  // Cut in the middle of a run of empty bins, unless only missing values lie beyond it.
  uint32_t last = first;
  while (last + 1 < n_bins && bins.masses[last + 1] == bins.masses[first]) ++last;
  split.last_left_bin = last + 1 == n_bins ? last : (first + last) / 2;
  split.left = search.missing_left ? bins[first] + missing : bins[first];
  split.saw_missing = missing.mass != 0;

  const uint32_t first_right = split.last_left_bin + 1;
  uint8_t* bits = split.right_bins.bits;
  for (uint32_t k = 0; k < 32; ++k) {
    bits[k] = k < first_right / 8 ? 0 : k > first_right / 8 ? 255 : 255 << first_right % 8;
  }
  const bool left_is_heavier = 2 * search.rules.count(split.left) >= search.rules.count(total);
  if (n_bins < 256 && (split.saw_missing ? search.missing_left : left_is_heavier)) {
    bits[n_bins / 8] &= ~(1 << n_bins % 8);
  }
  return split;
}

// The best division of the levels is a cut of their order by step (Fisher 1958).
void Splitter::try_levels(Search& search, uint32_t f, Histogram bins) {
  const SplitRules& rules = search.rules;
  Cuts& cuts = search.cuts;
  const uint32_t n_bins = features_[f].n_bins;
  const auto own = [&](size_t bin) { return bin ? bins[bin] - bins[bin - 1] : bins[0]; };
  const double mean = static_cast<double>(cuts.total.gradient) / rules.hessian(cuts.total);
  const double prior = kLevelPriorRows * rules.row_hessian;

  // Keys that sort as integers, with the bin in their low byte.
  int64_t keys[256];
  size_t n = 0;
  double best_possible = 0;
  for (uint32_t bin = 0; bin < n_bins; ++bin) {
    const Sums sums = own(bin);
    if (sums.mass == 0) continue;
    const auto gradient = static_cast<double>(sums.gradient);
    const double hessian = rules.hessian(sums);
    best_possible += gradient * gradient / hessian;
    const auto bits = std::bit_cast<int64_t>((gradient - hessian * mean) / (hessian + prior));
    keys[n++] = ((bits < 0 ? bits ^ INT64_MAX : bits) & ~int64_t{0xffffff}) | bin;
  }
  if (n < 2) return;
  const double price = kChanceGainPerLevel * static_cast<double>(n - 2) * rules.noise_gain;
  if (best_possible * (1 + 1e-9) - search.node_score - price <= search.best.gain) return;
  std::sort(keys, keys + n);

  const Histogram sorted{sorted_.data(), sorted_.data() + kRoom};
  Sums running;
  for (size_t k = 0; k < n; ++k) {
    running = running + own(keys[k] & 255);
    sorted.gradients[k] = running.gradient;
    sorted.masses[k] = running.mass;
  }
  cuts = {sorted.gradients, sorted.masses, n - 1, {}, cuts.total, cuts.bounds, 0};
  const double score = search.score_cuts(cuts, rules, scores_.data());
  if (score - search.node_score - price <= search.best.gain) return;

  const size_t last_left = std::find(scores_.data(), &scores_[n], score) - scores_.data();
  Split& split = search.best = {};
  split.gain = score - search.node_score - price;
  split.feature = f;
  split.left = sorted[last_left];
  search.ordered_score = -HUGE_VAL;
  for (size_t k = last_left + 1; k < n; ++k) split.right_bins.add(keys[k] & 255);
  // Levels that the node lacks go to its heavier side.
  if (2 * rules.count(split.left) >= rules.count(cuts.total)) return;
  for (uint32_t bin = 0; bin < n_bins; ++bin) {
    if (own(bin).mass == 0) split.right_bins.add(bin);
  }
}

}  // namespace classica::boosting
