#include "core/tree/grow/splitter.h"

#include <algorithm>
#include <cstring>
#include <numeric>

#include "core/runtime/parallel.h"
#include "core/simd/dispatch.h"

namespace classica::tree {
namespace {

constexpr size_t kLargeNode = 2048;

}  // namespace

Splitter::Splitter(const Context& context, const RankedFeatures& features, const Targets& targets,
                   const TreeOptions& options, double tree_weight)
    : context_(context),
      features_(features),
      options_(options),
      kernels_(simd::kernels<CutKernels>()),
      min_gain_(options.min_gain * tree_weight),
      summer_(targets, options, tree_weight),
      search_(features, options),
      feature_order_(features.n_columns()),
      swapped_with_(features.n_columns()),
      open_features_(features.n_columns()),
      positions_(features.any_sparse() ? features.n_rows() : 0) {
  std::iota(feature_order_.begin(), feature_order_.end(), 0);
}

double Splitter::find(std::span<const Sample> samples, uint64_t seed, FeatureSet& constant,
                      Split& best, std::span<Splitter> team) {
  best.score = -HUGE_VAL;
  if (!summer_.load(samples)) return -1;
  locate(samples);

  // Features come in random order, which also settles ties. If none of a draw can split the node,
  // the search goes on, one feature at a time.
  // Two samples part in one way only, so the first feature that parts them is the best.
  const size_t n_features = feature_order_.size();
  Random random(seed);
  size_t n_drawn = 0,
         wanted = samples.size() == 2 ? 1 : std::min(options_.features_per_split, n_features);
  for (; n_drawn < n_features && !best.exists(); wanted = 1) {
    size_t n_open = 0;
    for (size_t k = 0; k < wanted; ++k, ++n_drawn) {
      const size_t other = n_drawn + random.below(static_cast<uint32_t>(n_features - n_drawn));
      swapped_with_[n_drawn] = static_cast<uint32_t>(other);
      std::swap(feature_order_[n_drawn], feature_order_[other]);
      open_features_[n_open] = feature_order_[n_drawn];
      n_open += !constant.has(feature_order_[n_drawn]);
    }
    const std::span<const uint32_t> open(open_features_.data(), n_open);
    if (samples.size() >= kLargeNode) {
      search_large(open, seed, constant, best, team);
    } else if (samples.size() <= kFewSamples && !options_.random_cuts) {
      search_few(open, seed, best);
    } else {
      for (const uint32_t feature : open) {
        if (!search_.search(summer_.sums(), positions_.data(), feature, seed, best))
          constant.add(feature);
      }
    }
  }
  for (uint32_t k = 0; k < n_drawn; ++k) {
    feature_order_[k] = k;
    feature_order_[swapped_with_[k]] = swapped_with_[k];
  }

  if (!best.exists()) return -1;
  const double gain = summer_.gain(best.score);
  return gain >= min_gain_ ? gain : -1;
}

void Splitter::locate(std::span<const Sample> samples) {
  if (positions_.empty()) return;
  for (uint32_t i = 0; i < samples.size(); ++i) positions_[samples[i].row] = i;
}

void Splitter::search_few(std::span<const uint32_t> features, uint64_t seed, Split& best) {
  const CodeColumn* columns[kFewColumns];
  uint32_t numbers[kFewColumns];
  size_t n_waiting = 0;
  const auto search_waiting = [&] {
    FewCut cut{best.score, 0, 0, false};
    if (n_waiting > 0 && kernels_.best_of_few(summer_.sums(), columns, n_waiting, cut)) {
      best.score = cut.score;
      best.feature = numbers[cut.column];
      best.code = cut.code;
      best.missing_left = cut.missing_left;
    }
    n_waiting = 0;
  };
  for (const uint32_t feature : features) {
    const RankedColumn& column = features_[feature];
    if (column.is_categorical || column.is_sparse) {
      search_waiting();
      search_.search(summer_.sums(), positions_.data(), feature, seed, best);
      continue;
    }
    columns[n_waiting] = &column.codes;
    numbers[n_waiting] = feature;
    if (++n_waiting == kFewColumns) search_waiting();
  }
  search_waiting();
}

// Searches the features apart and compares them afterwards, so a team does not change the result.
void Splitter::search_large(std::span<const uint32_t> features, uint64_t seed, FeatureSet& constant,
                            Split& best, std::span<Splitter> team) {
  const NodeSums& node = summer_.sums();
  std::vector<Split> splits(features.size());
  std::vector<uint8_t> varies(features.size());
  const auto search = [&](size_t k, Splitter& member) {
    varies[k] = member.search_.search(node, positions_.data(), features[k], seed, splits[k]);
  };
  if (team.empty()) {
    for (size_t k = 0; k < features.size(); ++k) {
      if (k % 16 == 0 || node.n_samples > 1 << 16) context_.checkpoint();
      search(k, *this);
    }
  } else {
    parallel_for(context_, features.size(), [&](size_t k, int worker) { search(k, team[worker]); });
  }
  for (size_t k = 0; k < features.size(); ++k) {
    if (!varies[k]) constant.add(features[k]);
  }
  for (Split& split : splits) {
    if (split.score > best.score + node.margin) best = std::move(split);
  }
}

template <class GoesRight>
size_t Splitter::partition(std::span<Sample> samples, const GoesRight& goes_right) {
  Sample* right = room_for(right_samples_, samples.size());
  const int32_t* codes = search_.codes();
  size_t n_right = 0;
  for (size_t i = 0; i < samples.size(); ++i) {
    const Sample sample = samples[i];
    samples[i - n_right] = right[n_right] = sample;
    n_right += goes_right(codes[i]);
  }
  const size_t n_left = samples.size() - n_right;
  std::memcpy(&samples[n_left], right, n_right * sizeof(Sample));
  return n_left;
}

size_t Splitter::make(const Split& split, std::span<Sample> samples, DraftNode& node,
                      std::vector<uint32_t>& levels) {
  const RankedColumn& column = features_[split.feature];
  const int32_t missing = column.codes.missing_code;
  if (column.is_sparse) locate(samples);
  const CodeRange range = search_.recall(samples, positions_.data(), split.feature);
  node.feature = split.feature;

  if (column.is_categorical) {
    node.threshold = static_cast<double>(levels.size());
    levels.push_back(static_cast<uint32_t>(split.right_levels.size()));
    levels.insert(levels.end(), split.right_levels.begin(), split.right_levels.end());
    level_goes_right_.resize(std::max<size_t>(level_goes_right_.size(), missing + 1));
    uint8_t* goes_right = level_goes_right_.data();
    for (const uint32_t code : split.right_levels) goes_right[code] = 1;
    const size_t n_left = partition(samples, [=](int32_t code) { return goes_right[code]; });
    for (const uint32_t code : split.right_levels) goes_right[code] = 0;
    return n_left;
  }

  // The nearest codes on either side of the cut. As unsigned gaps, those across it wrap around.
  const int32_t cut = split.code, moved_left = split.missing_left ? missing : -1;
  uint32_t gap_below = UINT32_MAX, gap_above = UINT32_MAX;
  const size_t n_left = partition(samples, [&](int32_t code) {
    gap_below = std::min<uint32_t>(gap_below, cut - code);
    gap_above = std::min<uint32_t>(gap_above, code - cut - 1);
    return (code > cut) & (code != moved_left);
  });
  const int32_t below = cut - static_cast<int32_t>(gap_below);
  const int32_t above = cut + 1 + static_cast<int32_t>(gap_above);
  node.saw_missing = range.high == missing;
  node.missing_right = !split.missing_left;
  node.threshold = cut < range.low    ? -HUGE_VAL  // only missing values go left
                   : above == missing ? HUGE_VAL   // only missing values go right
                   : options_.random_cuts
                       ? split.drawn_threshold
                       : threshold_between(column.value(below), column.value(above));
  return n_left;
}

}  // namespace classica::tree
