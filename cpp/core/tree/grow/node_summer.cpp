#include "core/tree/grow/node_summer.h"

#include <cmath>
#include <numbers>

namespace classica::tree {
namespace {

constexpr double kFullScale = 0x1p50;

}  // namespace

NodeSummer::NodeSummer(const Targets& targets, const TreeOptions& options, double tree_weight)
    : targets_(targets),
      options_(options),
      min_leaf_weight_(options.min_weight_share_leaf * tree_weight),
      channels_(targets.width + 2),
      lowest_(targets.width) {
  sums_.channels = channels_.data();
  sums_.by_class = targets.by_class();
  sums_.by_logs =
      targets.criterion == Criterion::kEntropy || targets.criterion == Criterion::kPoisson;
  sums_.min_rows = static_cast<double>(options.min_rows_leaf);
}

bool NodeSummer::load(std::span<const Sample> samples) {
  const auto n = static_cast<uint32_t>(samples.size());
  if (n < 2 || (sums_.by_class && samples.front().target == samples.back().target)) return false;
  size_t n_rows = n;
  if (targets_.repeats) {
    n_rows = 0;
    for (const Sample& sample : samples) n_rows += targets_.rows(sample);
  }
  if (n_rows < std::max(options_.min_rows_split, 2 * options_.min_rows_leaf)) return false;

  samples_ = samples;
  sums_.samples = samples.data();
  sums_.n_samples = n;
  load_weights();
  if (sums_.by_class) {
    load_classes();
  } else if (!load_responses()) {
    return false;
  }
  sums_.n_channels = sums_.n_targets;
  if (!sums_.by_class) channels_[sums_.n_channels++] = {weights_.data(), 0, n, sums_.weight};
  if (options_.min_rows_leaf > 1) {
    int64_t* rows = room_for(rows_, n);
    for (size_t i = 0; i < n; ++i) rows[i] = targets_.rows(samples[i]);
    channels_[sums_.n_channels++] = {rows, 0, n, static_cast<double>(n_rows)};
  }
  score_unsplit();
  return true;
}

void NodeSummer::load_weights() {
  const std::span<const Sample> samples = samples_;
  int64_t *weights = room_for(weights_, samples.size()), total = 0;
  if (targets_.factors) {
    double weight = 0;
    for (const Sample& sample : samples) weight += targets_.weight(sample);
    weight_scale_ = std::ldexp(kFullScale, -std::ilogb(weight) - 1);
    for (size_t i = 0; i < samples.size(); ++i) {
      const double unit = targets_.factors[samples[i].row] * weight_scale_;
      total += weights[i] = std::max<int64_t>(1, static_cast<int64_t>(unit)) * samples[i].draws;
    }
  } else {
    for (size_t i = 0; i < samples.size(); ++i) total += weights[i] = samples[i].draws;
  }
  sums_.weight = static_cast<double>(total);
  sums_.min_weight = std::max(1.0, min_leaf_weight_ * weight_scale_);
}

void NodeSummer::load_classes() {
  const auto n = static_cast<uint32_t>(samples_.size());
  size_t n_classes = 0;
  for (uint32_t end = 0; end < n;) {
    const uint32_t begin = end;
    int64_t total = 0;
    for (; end < n && samples_[end].target <= samples_[begin].target; ++end) total += weights_[end];
    channels_[n_classes++] = {weights_.data(), begin, end, static_cast<double>(total)};
  }
  sums_.n_targets = n_classes;
}

bool NodeSummer::load_responses() {
  const std::span<const Sample> samples = samples_;
  const size_t n = samples.size();
  double spread = 0;
  for (size_t k = 0; k < targets_.width; ++k) {
    double low = targets_.response(samples[0], k), high = low;
    for (const Sample& sample : samples) {
      low = std::min(low, targets_.response(sample, k));
      high = std::max(high, targets_.response(sample, k));
    }
    lowest_[k] = sums_.by_logs ? 0 : low;
    if (high > low) spread = std::max(spread, high - lowest_[k]);
    if (sums_.by_logs && targets_.width > 1) spread = std::max(spread, high);
  }
  const double scale = response_scale_ = kFullScale / sums_.weight / spread;
  if (!std::isfinite(scale)) return false;

  const int64_t* weights = weights_.data();
  int64_t* values = room_for(responses_, n * targets_.width);
  for (size_t k = 0; k < targets_.width; ++k, values += n) {
    const double low = lowest_[k];
    int64_t total = 0;
    for (size_t i = 0; i < n; ++i) {
      const double scaled = (targets_.response(samples[i], k) - low) * scale;
      total += values[i] = targets_.factors
                               ? static_cast<int64_t>(scaled * static_cast<double>(weights[i]))
                               : static_cast<int64_t>(scaled) * weights[i];
    }
    channels_[k] = {values, 0, static_cast<uint32_t>(n), static_cast<double>(total)};
  }
  sums_.n_targets = targets_.width;
  return true;
}

void NodeSummer::score_unsplit() {
  double total = 0, score = 0;
  for (size_t c = 0; c < sums_.n_targets; ++c) {
    const double sum = channels_[c].total;
    total += sum;
    score += sums_.by_logs ? sum * std::log(std::max(sum, 1.0) / sums_.weight)
                           : sum * sum / sums_.weight;
  }
  sums_.target_total = total;
  sums_.unsplit_score = score;
  // Some hundreds of rounding errors of the largest score that the node could have.
  const bool scaled_squares = !sums_.by_class && !sums_.by_logs;
  sums_.margin = 0x1p-43 * (scaled_squares ? kFullScale * kFullScale / sums_.weight : total);
}

double NodeSummer::gain(double score) const {
  if (score <= sums_.unsplit_score + sums_.margin) return 0;
  const double gain = (score - sums_.unsplit_score) / weight_scale_;
  if (sums_.by_class) return sums_.by_logs ? gain / std::numbers::ln2 : gain;
  const double unit = 1 / response_scale_;
  return gain * unit * (sums_.by_logs ? 1 : unit) / static_cast<double>(targets_.width);
}

}  // namespace classica::tree
