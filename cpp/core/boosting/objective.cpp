#include "core/boosting/objective.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstring>

#include "core/boosting/gradients.h"
#include "core/boosting/peers.h"
#include "core/runtime/errors.h"
#include "core/runtime/parallel.h"
#include "core/simd/dispatch.h"

namespace classica::boosting {
namespace {

// Beyond these ratios of the largest to the smallest, gradients keep their full precision.
constexpr double kMostFactorRatio = 16, kMostMeanRatio = 128;

constexpr size_t kMostPooledErrors = 1 << 13;

// Huber's limit is a quantile of the errors, or their mean if nearly all are zero.
double huber_limit_of(std::vector<Weighted> errors, double level) {
  double sum = 0, total = 0;
  for (auto& [error, weight] : errors) {
    sum += weight * (error = std::abs(error));
    total += weight;
  }
  const double limit = quantile(errors, level);
  return limit > 0 ? limit : sum / total;
}

GradientStats combined(std::span<const GradientStats> runs) {
  GradientStats all;
  for (const GradientStats& run : runs) {
    all.loss += run.loss;
    all.gradient_sum += run.gradient_sum;
    all.gradient_squares += run.gradient_squares;
    all.hessian_sum += run.hessian_sum;
    all.most_gradient = std::max(all.most_gradient, run.most_gradient);
    all.least_hessian = std::min(all.least_hessian, run.least_hessian);
    all.most_hessian = std::max(all.most_hessian, run.most_hessian);
  }
  return all;
}

// The kernel's Tweedie loss where the prediction equals the target.
double least_tweedie_loss(double y, double power) {
  if (y == 0) return 0;
  if (power == 1) return y - y * std::log(y);
  if (power == 2) return std::log(y) + 1;
  return std::pow(y, 2 - power) / ((power - 1) * (2 - power));
}

}  // namespace

Scale::Scale(const Examples& training, const Options& options) : start(options.n_outputs) {
  const size_t n = training.size();
  const Peers* peers = options.peers;
  const auto offset = [&](size_t i) {
    return training.offsets && options.first_round == 0 ? training.offsets[training.row(i)] : 0;
  };
  const auto mean = [&](const auto& value) {
    double sum = 0, total = 0;
    for (size_t i = 0; i < n; ++i) {
      sum += training.weight(i) * value(i);
      total += training.weight(i);
    }
    return sum_of(peers, sum) / sum_of(peers, total);
  };
  const auto excess = [&](size_t i) { return training.target(i) - offset(i); };
  const double parameter = options.loss_parameter;

  if (options.loss == Loss::kBinary || options.loss == Loss::kMulticlass) {
    std::vector<double> weights(std::max<size_t>(2, options.n_outputs));
    for (size_t i = 0; i < n; ++i) {
      weights[static_cast<size_t>(training.target(i))] += training.weight(i);
    }
    add_up(peers, weights);
    const double most = std::ranges::max(weights);
    for (double& weight : weights) weight = std::log(std::max(weight / most, 1e-30));
    start = options.loss == Loss::kBinary ? std::vector{weights[1] - weights[0]} : weights;
  } else if (options.loss == Loss::kTweedie) {
    target_unit = mean([&](size_t i) { return training.target(i); });
    require(target_unit > 0, "The Poisson and Tweedie losses need y that is not all zero.");
    start[0] = centre = std::log(target_unit);
    loss_unit = 2 * std::pow(target_unit, 2 - parameter);
    if (!training.offsets) return;
    const double shift = mean(offset);
    const auto exposure = [&](size_t i, double p) { return std::exp(p * (offset(i) - shift)); };
    start[0] =
        std::log(mean([&](size_t i) { return training.target(i) * exposure(i, 1 - parameter); }) /
                 mean([&](size_t i) { return exposure(i, 2 - parameter); })) -
        shift;
  } else {
    std::vector<Weighted> errors(options.loss == Loss::kSquared ? 0 : n);
    for (size_t i = 0; i < errors.size(); ++i) errors[i] = {excess(i), training.weight(i)};
    pool(peers, {&errors, 1}, kMostPooledErrors);
    const double anchor = most_of(peers, excess(0));  // a sum of deviations loses less
    centre = errors.empty() ? anchor + mean([&](size_t i) { return excess(i) - anchor; })
                            : quantile(errors, options.loss == Loss::kQuantile ? parameter : 0.5);
    double spread = 0;
    for (size_t i = 0; i < n; ++i) spread = std::max(spread, std::abs(excess(i) - centre));
    spread = most_of(peers, spread);
    if (spread > 0) unit = spread;
    start[0] = target_centre = centre;
    target_unit = unit;
    const bool is_linear = options.loss == Loss::kAbsolute || options.loss == Loss::kQuantile;
    loss_unit = options.loss == Loss::kAbsolute ? 2 * unit : is_linear ? unit : unit * unit;
    if (options.loss != Loss::kHuber) return;
    for (Weighted& error : errors) error.value -= centre;
    huber_limit = huber_limit_of(std::move(errors), parameter) / unit;
  }
}

Objective::Objective(const Examples& examples, const Options& options, const Scale& scale)
    : options_(options),
      size_(examples.size()),
      stride_(round_up(size_, 8) + 8),
      targets_(stride_, 0),
      scores_(stride_ * options.n_outputs, 0),
      repeats_(examples.repeats ? stride_ : 0, 0),
      factors_(examples.factors ? stride_ : 0, 0),
      log_totals_(options.loss == Loss::kMulticlass ? stride_ : 0, 0),
      huber_limit_(scale.huber_limit),
      first_huber_limit_(scale.huber_limit) {
  double total = 0;
  for (size_t i = 0; i < size_; ++i) {
    targets_[i] = (examples.target(i) - scale.target_centre) / scale.target_unit;
    if (examples.repeats) repeats_[i] = examples.count(i);
    if (examples.factors) factors_[i] = examples.factors[examples.row(i)];
    n_rows_ += static_cast<int64_t>(examples.count(i));
    total += examples.weight(i);
    if (options.loss == Loss::kTweedie) {
      least_loss_ += examples.weight(i) * least_tweedie_loss(targets_[i], options.loss_parameter);
    }
  }
  n_rows_ = static_cast<int64_t>(sum_of(options.peers, static_cast<double>(n_rows_)));
  least_loss_ = sum_of(options.peers, least_loss_);
  require(n_rows_ < int64_t{1} << 31, "boosting takes fewer than 2^31 rows, counting repeats");
  if (examples.factors) {
    const auto [least, most] = std::ranges::minmax(std::span(factors_).first(size_));
    factor_ratio_ = most_of(options.peers, most) / -most_of(options.peers, -least);
  }
  loss_factor_ = scale.loss_unit / sum_of(options.peers, total);
  for (size_t k = 0; k < options.n_outputs; ++k) {
    const double base = (options.first_round == 0 ? scale.start[k] : 0) - scale.centre;
    double* out = scores(k);
    std::fill_n(out, size_, base / scale.unit);
    for (size_t i = 0; examples.offsets && i < size_; ++i) {
      out[i] = (base + examples.offsets[examples.row(i) * options.n_outputs + k]) / scale.unit;
    }
  }
}

Weighted Objective::residual(size_t row) const {
  return {targets_[row] - scores_[row],
          (repeats_.empty() ? 1 : repeats_[row]) * (factors_.empty() ? 1 : factors_[row])};
}

void Objective::start_round(const Context& context, const Blocks& blocks) {
  if (options_.loss == Loss::kHuber) {
    std::vector<Weighted> errors(size_);
    for (size_t row = 0; row < size_; ++row) errors[row] = residual(row);
    pool(options_.peers, {&errors, 1}, kMostPooledErrors);
    huber_limit_ = huber_limit_of(std::move(errors), options_.loss_parameter);
  }
  if (options_.loss != Loss::kMulticlass) return;
  parallel_for(context, blocks.count, [&](size_t block, int) {
    const size_t begin = blocks.begin(block);
    simd::kernels<GradientKernels>().log_totals(&scores_[begin], stride_, options_.n_outputs,
                                                blocks.end(block) - begin, &log_totals_[begin]);
  });
}

GradientStats Objective::pack(const Context& context, const Blocks& blocks, size_t output,
                              PackedGradients& gradients) const {
  constexpr size_t kRun = GradientRows::kMost;
  gradients.words.resize(stride_);
  if (gradients.packing.gradient_shift == 0) gradients.second_words.resize(stride_);
  double parameter = options_.loss_parameter, reported_parameter = first_huber_limit_;
  if (options_.loss == Loss::kAbsolute) parameter = 0.5;
  if (options_.loss == Loss::kHuber) parameter = huber_limit_;
  if (options_.loss == Loss::kMulticlass) {
    // The classes step at once, so each takes a shorter step (Friedman 2001).
    const auto n_classes = static_cast<double>(options_.n_outputs);
    parameter = static_cast<double>(output);
    reported_parameter = n_classes / (n_classes - 1);
  }
  std::vector<GradientStats> runs(ceil_div(size_, kRun));
  parallel_for(context, blocks.count, [&](size_t block, int) {
    for (size_t row = blocks.begin(block); row < blocks.end(block); row += kRun) {
      const auto at = [row](auto& values) { return values.empty() ? nullptr : &values[row]; };
      runs[row / kRun] = simd::kernels<GradientKernels>().derive(
          {options_.loss, parameter, reported_parameter, std::min(kRun, size_ - row), at(targets_),
           at(scores_) + output * stride_, at(repeats_), at(factors_), at(log_totals_),
           at(gradients.words), at(gradients.second_words)},
          gradients.packing);
    }
  });
  const GradientStats own = combined(runs);
  if (!options_.peers) return own;
  const auto numbers = std::bit_cast<std::array<double, sizeof(own) / sizeof(double)>>(own);
  const std::vector<double> all = options_.peers->gather(numbers);
  runs.resize(all.size() / numbers.size());
  std::memcpy(static_cast<void*>(runs.data()), all.data(), runs.size() * sizeof(own));
  return combined(runs);
}

GradientStats Objective::derive(const Context& context, const Blocks& blocks, size_t output,
                                PackedGradients& gradients) const {
  const bool is_gamma = options_.loss == Loss::kTweedie && options_.loss_parameter == 2;
  const bool unit_hessians = factors_.empty() && (options_.loss < Loss::kTweedie || is_gamma);
  const GradientStats stats = pack(context, blocks, output, gradients);
  require(std::isfinite(stats.gradient_squares + stats.hessian_sum),
          "the fit diverged; lower learning_rate, or check the offsets");
  // For a class, a small Hessian means that the row is learnt. For a mean, that it is small.
  const bool are_alike = options_.loss == Loss::kTweedie
                             ? stats.most_hessian <= kMostMeanRatio * stats.least_hessian
                             : factor_ratio_ <= kMostFactorRatio;
  const Packing best = packing_for(stats, {n_rows_, !repeats_.empty(), unit_hessians, are_alike});
  if (best == gradients.packing) return stats;
  gradients.packing = best;
  return pack(context, blocks, output, gradients);
}

double Objective::current_loss(const Context& context, const Blocks& blocks,
                               PackedGradients& scratch) {
  if (options_.loss != Loss::kHuber) start_round(context, blocks);
  double total = 0;
  for (size_t k = 0; k < options_.n_outputs; ++k) total += pack(context, blocks, k, scratch).loss;
  return reported_loss(total);
}

}  // namespace classica::boosting
