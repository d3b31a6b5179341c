#include "core/tree/grow/node_summer.h"

#include <cmath>
#include <numbers>

#include "core/simd/dispatch.h"

namespace classica::tree {
namespace {

constexpr double kFullScale = 0x1p50;

}  // namespace

NodeSummer::NodeSummer(const Targets& targets, const TreeOptions& options, double tree_weight)
    : targets_(targets),
      options_(options),
      kernels_(simd::kernels<CutKernels>()),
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
  if (sums_.by_class) {
    load_classes();
  } else if (!load_responses()) {
    return false;
  }
  sums_.min_weight = std::max(1.0, min_leaf_weight_ * weight_scale_);
  sums_.n_channels = sums_.n_targets;
  if (!sums_.by_class) channels_[sums_.n_channels++] = {weights_.data(), 0, n, sums_.weight};
  if (options_.min_rows_leaf > 1) {
    int64_t* rows = room_for(rows_, n + kOverrun);
    for (size_t i = 0; i < n; ++i) rows[i] = targets_.rows(samples[i]);
    channels_[sums_.n_channels++] = {rows, 0, n, static_cast<double>(n_rows)};
  }
  score_unsplit();
  return true;
}

// Sets the unit of fractional weights.
void NodeSummer::scale_weights() {
  room_for(weights_, samples_.size() + kOverrun);
  if (!targets_.factors) return;
  double weight = 0;
  for (const Sample& sample : samples_) weight += targets_.weight(sample);
  weight_scale_ = std::ldexp(kFullScale, -std::ilogb(weight) - 1);
}

// Fills in the weights of some samples, and returns their total.
double NodeSummer::load_weights(size_t begin, size_t end) {
  const Sample* samples = samples_.data();
  int64_t *weights = weights_.data(), total = 0;
  if (const double* factors = targets_.factors) {
    for (size_t i = begin; i < end; ++i) {
      const auto unit = static_cast<int64_t>(factors[samples[i].row] * weight_scale_);
      total += weights[i] = std::max<int64_t>(1, unit) * samples[i].draws;
    }
  } else {
    total = kernels_.load_draws(samples + begin, end - begin, weights + begin);
  }
  return static_cast<double>(total);
}

void NodeSummer::load_classes() {
  scale_weights();
  const auto n = static_cast<uint32_t>(samples_.size());
  sums_.n_targets = 0;
  sums_.weight = 0;
  for (uint32_t begin = 0, end = 0; begin < n; begin = end) {
    const double label = samples_[begin].target;
    end = n;
    if (samples_.back().target > label) {
      uint32_t last = begin;  // of this class, by bisection
      for (uint32_t left = n - begin; left > 1; left -= left / 2) {
        last += left / 2 & -static_cast<uint32_t>(samples_[last + left / 2].target <= label);
      }
      end = last + 1;
    }
    const double total = load_weights(begin, end);
    channels_[sums_.n_targets++] = {weights_.data(), begin, end, total};
    sums_.weight += total;
  }
}

TargetRange NodeSummer::output_range(size_t output) const {
  TargetRange range{HUGE_VAL, -HUGE_VAL};
  for (const Sample& sample : samples_) {
    const double response = targets_.response(sample, output);
    range = {std::min(range.low, response), std::max(range.high, response)};
  }
  return range;
}

bool NodeSummer::load_responses() {
  const std::span<const Sample> samples = samples_;
  const size_t n = samples.size(), width = targets_.width;
  double spread = 0;
  bool varies = false;
  for (size_t k = 0; k < width; ++k) {
    const auto [low, high] = k == 0 ? kernels_.target_range(samples.data(), n) : output_range(k);
    lowest_[k] = sums_.by_logs ? 0 : low;
    spread = std::max(spread, high - lowest_[k]);
    varies |= high > low;
  }
  if (!varies) return false;
  scale_weights();
  sums_.weight = load_weights(0, n);
  const double scale = response_scale_ = kFullScale / (sums_.weight * spread);
  if (!std::isfinite(scale)) return false;

  const int64_t* weights = weights_.data();
  const bool fractional = targets_.factors != nullptr;
  room_for(responses_, n * width + kOverrun);
  for (size_t k = 0; k < width; ++k) {
    const double low = lowest_[k];
    int64_t *values = &responses_[k * n], total = 0;
    if (k == 0 && !fractional) {
      total = kernels_.scale_targets(samples.data(), n, low, scale, values);
    } else {
      for (size_t i = 0; i < n; ++i) {
        const double scaled = (targets_.response(samples[i], k) - low) * scale;
        total += values[i] = fractional
                                 ? static_cast<int64_t>(scaled * static_cast<double>(weights[i]))
                                 : static_cast<int64_t>(scaled) * weights[i];
      }
    }
    channels_[k] = {values, 0, static_cast<uint32_t>(n), static_cast<double>(total)};
  }
  sums_.n_targets = width;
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
