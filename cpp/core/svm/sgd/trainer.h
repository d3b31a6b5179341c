#pragma once

#include <algorithm>
#include <cmath>
#include <span>

#include "core/simd/dispatch.h"
#include "core/svm/row_kernels.h"
#include "core/svm/sgd/plan.h"

namespace classica::svm {

// Trains one model. It works on centred rows; `models` is for the raw ones.
class Trainer {
 public:
  Trainer(const Context& context, const Rows& rows, const SgdTargets& targets, const Plan& plan,
          const SgdOptions& options, SgdModels& models, size_t model)
      : context_(context),
        rows_(rows),
        targets_{targets.values, targets.labels,
                 static_cast<int32_t>(models.steps.size() == 1 ? 1 : model), targets.weights},
        plan_(plan),
        step_plan_(plan.steps),
        options_(options),
        models_(models),
        model_(model),
        coefs_(part(models.coefs)),
        sums_(part(models.coef_sums)),
        weights_(plan.center.size(), 0.0),
        weight_sums_(sums_.empty() ? 0 : weights_.size(), 0.0),
        l1_applied_(options.l1 > 0 ? weights_.size() : 0, 0.0) {
    std::copy(coefs_.begin(), coefs_.end() - 1, weights_.begin());
    state_.weights = weights_.data();
    state_.on_center = on_center(weights_);
    state_.intercept = coefs_.back() + state_.on_center;
    state_.steps = models.steps[model];
    state_.scale = 1;
  }

  // Steps on the rows of an epoch from `begin` to `end`.
  void run(std::span<const int32_t> order, size_t begin, size_t end) {
    if (begin == 0) state_.loss_sum = 0;
    for (size_t done = begin; done < end;) {
      context_.checkpoint();
      size_t n = std::min({plan_.period - unsettled_, end - done, kMostSteps});
      const double before_average = options_.average_from - 1 - state_.steps;
      if (before_average > 0) n = std::min<double>(n, before_average);
      state_.weight_sums = !sums_.empty() && before_average <= 0 ? weight_sums_.data() : nullptr;
      const size_t taken =
          kernels_.run(rows_, targets_, step_plan_, {&order[done], n, order.size() - done}, state_);
      done += taken;
      unsettled_ += taken;
      if (unsettled_ == plan_.period || done == order.size() || taken < n ||
          taken == before_average) {
        settle();
      }
    }
  }

  // Records the epoch in `models`, and returns whether another is due.
  bool finish_epoch(size_t n_rows, std::span<const int32_t> held_out) {
    const double loss = state_.loss_sum / static_cast<double>(n_rows);
    const double objective = loss + penalty();
    require(std::isfinite(objective),
            "SGD diverged. Use learning_rate='auto', lower eta0, or set standardize=True.");
    models_.losses[model_] = loss / plan_.unit_loss;
    context_.advance();
    if (options_.tolerance >= 0) {
      const double score = held_out.empty() ? objective : mean_loss(held_out);
      stalls_ = score >= best_ - options_.tolerance * plan_.unit_loss ? stalls_ + 1 : 0;
      best_ = std::min(best_, score);
      if (stalls_ >= options_.patience) {
        models_.converged[model_] = !slow_down();
        stalls_ = 0;
      }
    }
    if (++models_.epochs[model_] < options_.max_epochs && !models_.converged[model_]) return true;
    write();
    return false;
  }

 private:
  std::span<double> part(std::vector<double>& all) const {
    const size_t width = all.size() / models_.steps.size();
    return {all.data() + model_ * width, width};
  }

  double mean_loss(std::span<const int32_t> which) const {
    const double offset = state_.intercept - on_center(weights_);
    double sum = 0, scores[kMostSteps];
    for (size_t first = 0; first < which.size(); first += kMostSteps) {
      const size_t n = std::min(kMostSteps, which.size() - first);
      simd::kernels<RowKernels>().multiply(rows_, &which[first], n, weights_.data(), scores);
      for (size_t k = 0; k < n; ++k) scores[k] += offset;
      sum += kernels_.total_loss(step_plan_.loss, targets_, &which[first], scores, n);
    }
    return sum / static_cast<double>(which.size());
  }

  double penalty() const {
    double sum = 0;
    for (const double w : weights_) sum += options_.l1 * std::abs(w) + options_.l2 * w * w / 2;
    return sum;
  }

  // The adaptive schedule's answer to a stall. Returns false once the step is too small to matter.
  bool slow_down() {
    step_plan_.eta0 /= 5;
    return options_.schedule == Schedule::kAdaptive && step_plan_.eta0 > 2e-5 * options_.eta0;
  }

  void write() const {
    const size_t d = rows_.columns;
    models_.steps[model_] = state_.steps;
    std::copy_n(weights_.begin(), d, coefs_.begin());
    coefs_[d] = state_.intercept - on_center(weights_);
    if (sums_.empty()) return;
    for (size_t j = 0; j < d; ++j) sums_[j] += weight_sums_[j];
    sums_[d] += intercept_sum_ - on_center(weight_sums_);
  }

  double on_center(const Buffer<double>& weights) const {
    double sums[8] = {};
    for (size_t j = 0; j < weights.size(); j += 8) {
      for (size_t k = 0; k < 8; ++k) sums[k] += weights[j + k] * plan_.center[j + k];
    }
    return ((sums[0] + sums[1]) + (sums[2] + sums[3])) +
           ((sums[4] + sums[5]) + (sums[6] + sums[7]));
  }

  // Folds the lazy terms into the weights, and applies the penalty that has built up.
  void settle() {
    double *weights = weights_.data(), *sums = state_.weight_sums;
    const double *center = plan_.center.data(), *rates = plan_.rates.data();
    const StepState last = state_;
    const size_t d = weights_.size();
    for (size_t j = 0; sums && j < d; ++j) {
      const double along = last.scale_sum * last.along_center + last.sums_along_center;
      sums[j] += last.scale_sum * weights[j] + along * rates[j] * center[j];
    }
    if (sums) intercept_sum_ += last.intercept_sum;
    const double l2 = options_.l2, shrinkage = step_plan_.shrinkage;
    for (size_t j = 0; j < d; ++j) {
      const double rest = l2 * rates[j] - shrinkage;
      weights[j] = last.scale * (weights[j] + last.along_center * rates[j] * center[j]) /
                   (1 + last.rate_sum * (rest > 0 ? rest : 0));
    }
    // The cumulative L1 penalty of Tsuruoka, Tsujii and Ananiadou (2009), which gives exact zeros.
    l1_due_ += options_.l1 * last.rate_sum;
    for (size_t j = 0; j < l1_applied_.size(); ++j) {
      const double sign = std::copysign(1.0, weights[j]);
      const double size = sign * (weights[j] - l1_applied_[j]) - l1_due_ * rates[j];
      const double next = sign * (size > 0 ? size : 0) + 0.0;
      l1_applied_[j] += next - weights[j];
      weights[j] = next;
    }
    unsettled_ = 0;
    state_.scale = 1;
    state_.along_center = state_.sums_along_center = 0;
    state_.rate_sum = state_.scale_sum = state_.intercept_sum = 0;
    if (rows_.is_sparse()) state_.on_center = on_center(weights_);
  }

  const SgdKernels& kernels_ = simd::kernels<SgdKernels>();
  const Context& context_;
  const Rows& rows_;
  StepTargets targets_;
  const Plan& plan_;
  StepPlan step_plan_;
  const SgdOptions& options_;
  SgdModels& models_;
  size_t model_;
  std::span<double> coefs_, sums_;
  Buffer<double> weights_, weight_sums_, l1_applied_;
  StepState state_{};
  double intercept_sum_ = 0, l1_due_ = 0, best_ = INFINITY;
  size_t unsettled_ = 0;
  int stalls_ = 0;
};

}  // namespace classica::svm
