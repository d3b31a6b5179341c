#include "core/boosting/levels.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "core/boosting/peers.h"
#include "core/runtime/random.h"
#include "core/tree/ranker.h"

namespace classica::boosting {
namespace {

constexpr double kRareRows = 50;        // a level with fewer rows is rare
constexpr size_t kMostRareLevels = 16;  // with more of them, they lose their own bins
constexpr size_t kEffectBins = 32, kFolds = 10;
constexpr size_t kMostEffects = 16;  // for many classes, those of the first few in size

struct Mean {
  double sum = 0, weight = 0;
};

// A row's target on a scale where a level's effect is a weighted mean.
Mean evidence(const Examples& examples, size_t i, const Options& options, double wanted_class) {
  const double y = examples.target(i), weight = examples.weight(i);
  if (options.loss == Loss::kMulticlass) return {y == wanted_class ? weight : 0, weight};
  if (options.loss == Loss::kBinary || !examples.offsets) return {y * weight, weight};
  const double offset = examples.offsets[examples.row(i)];
  if (options.loss == Loss::kTweedie) return {y * weight, weight * std::exp(offset)};
  return {(y - offset) * weight, weight};
}

// The weight of the overall mean in each level's: the variance within levels over that between
// them, by the method of moments (Buhlmann and Straub 1970).
double prior_weight(std::span<const Mean> levels, double squares, double n_rows) {
  double total = 0, squared_weights = 0, between = 0, n_levels = 0;
  for (const auto& [sum, weight] : levels) {
    if (weight == 0) continue;
    total += weight;
    squared_weights += weight * weight;
    between += sum * sum / weight;
    n_levels += 1;
  }
  const double within = (squares - between) / std::max(n_rows - n_levels, 1.0);
  const double variance = (between - (n_levels - 1) * within) / (total - squared_weights / total);
  const double row = total / n_rows;
  return variance > 0 ? std::clamp(within / variance, row / 10, row * 1000) : row * 1000;
}

Feature effects_of(const Examples& examples, std::span<const uint32_t> codes,
                   std::span<const double> counts, const Options& options, double wanted_class) {
  const auto row = [&](size_t i) { return evidence(examples, i, options, wanted_class); };
  const auto cell = [&](size_t i) { return codes[i] * kFolds + mix_bits(i + 1) % kFolds; };
  double all[] = {0, 0, static_cast<double>(codes.size())};  // sum, weight, rows
  for (size_t i = 0; i < codes.size(); ++i) {
    all[0] += row(i).sum;
    all[1] += row(i).weight;
  }
  add_up(options.peers, all);
  const size_t n_cells = counts.size() * kFolds;
  std::vector<double> sums(n_cells), weights(n_cells);
  double squares = 0;
  for (size_t i = 0; i < codes.size(); ++i) {
    const auto [sum, weight] = row(i);
    const double excess = sum - weight * (all[0] / all[1]);
    squares += excess * excess / weight;
    sums[cell(i)] += excess;
    weights[cell(i)] += weight;
  }
  add_up(options.peers, sums);
  add_up(options.peers, weights);
  std::vector<Mean> levels(counts.size());
  for (size_t k = 0; k < n_cells; ++k) {
    levels[k / kFolds].sum += sums[k];
    levels[k / kFolds].weight += weights[k];
  }
  const double prior = prior_weight(levels, sum_of(options.peers, squares), all[2]);
  const auto effect = [&](size_t level, Mean without = {}) {
    return (levels[level].sum - without.sum) / (levels[level].weight - without.weight + prior);
  };

  Buffer<double> effects(levels.size());
  for (size_t level = 0; level < levels.size(); ++level) effects[level] = effect(level);
  tree::Ranker ranker;
  ranker.rank(effects);
  std::vector<double> masses(ranker.distinct.size() + 1);
  for (size_t level = 0; level < levels.size(); ++level) {
    masses[ranker.ranks[level]] += counts[level];
  }
  masses.pop_back();
  const auto edges = even_edges(ranker.distinct, masses, std::min(kEffectBins, options.max_bins));
  const auto bin = [&](double value) {
    return static_cast<uint8_t>(std::ranges::lower_bound(edges, value) - edges.begin());
  };

  Feature feature;
  feature.kind = Feature::Kind::kEffects;
  feature.n_bins = static_cast<uint32_t>(edges.size() + 1);
  for (const double value : effects) feature.bin_of_level.push_back(bin(value));
  std::vector<uint8_t> bin_of_cell(n_cells);
  for (size_t k = 0; k < n_cells; ++k)
    bin_of_cell[k] = bin(effect(k / kFolds, {sums[k], weights[k]}));
  feature.training_bins.resize(codes.size());
  for (size_t i = 0; i < codes.size(); ++i) feature.training_bins[i] = bin_of_cell[cell(i)];
  return feature;
}

// The positions of the `most` largest counts that reach `least`, in ascending order.
std::vector<uint32_t> commonest(std::span<const double> counts, double least, size_t most) {
  std::vector<uint32_t> chosen;
  for (uint32_t k = 0; k < counts.size(); ++k) {
    if (counts[k] >= least) chosen.push_back(k);
  }
  std::ranges::stable_sort(chosen, std::greater(), [&](uint32_t k) { return counts[k]; });
  chosen.resize(std::min(most, chosen.size()));
  std::ranges::sort(chosen);
  return chosen;
}

}  // namespace

void add_level_features(const Examples& examples, uint32_t column, const Options& options,
                        std::vector<Feature>& features) {
  const int32_t n_levels = examples.features->n_levels[column];
  const ColumnView& values = examples.features->columns[column];
  std::vector<uint32_t> codes(examples.size());
  std::vector<double> counts(n_levels + 1);
  for (size_t i = 0; i < codes.size(); ++i) {
    codes[i] = level_code(values[examples.row(i)], n_levels);
    counts[codes[i]] += examples.count(i);
  }
  add_up(options.peers, counts);
  const size_t n_present = std::ranges::count_if(counts, [](double n) { return n > 0; });
  const size_t n_common = std::ranges::count_if(counts, [](double n) { return n >= kRareRows; });
  const bool has_many = n_present > 255 || n_present - n_common > kMostRareLevels;

  const auto own = commonest(counts, has_many ? kRareRows : 1, 255);
  if (n_present > 1 && !own.empty()) {
    Feature& feature = features.emplace_back();
    feature.column = column;
    feature.kind = Feature::Kind::kLevels;
    feature.n_bins = static_cast<uint32_t>(own.size() + 1);
    feature.bin_of_level.assign(counts.size(), static_cast<uint8_t>(own.size()));
    for (size_t bin = 0; bin < own.size(); ++bin) {
      feature.bin_of_level[own[bin]] = static_cast<uint8_t>(bin);
    }
  }
  if (!has_many) return;

  std::vector<double> class_sizes(options.n_outputs, 1);
  for (size_t i = 0; options.loss == Loss::kMulticlass && i < codes.size(); ++i) {
    class_sizes[static_cast<size_t>(examples.target(i))] += examples.count(i);
  }
  add_up(options.peers, class_sizes);
  for (const uint32_t wanted_class : commonest(class_sizes, 0, kMostEffects)) {
    features.push_back(effects_of(examples, codes, counts, options, wanted_class));
    features.back().column = column;
  }
}

}  // namespace classica::boosting
