#include "core/svm/sgd/fit.h"

#include <cmath>
#include <span>

#include "core/runtime/parallel.h"
#include "core/runtime/random.h"
#include "core/simd/dispatch.h"
#include "core/svm/row_kernels.h"
#include "core/svm/sgd/plan.h"

namespace classica::svm {
namespace {

// Trains one model. It works on centred rows; `coefs` and `sums` are for the raw ones.
class Trainer {
 public:
  Trainer(const Context& context, const Rows& rows, const StepTargets& targets, const Plan& plan,
          const SgdOptions& options, std::span<double> coefs, std::span<double> sums, double steps)
      : context_(context),
        rows_(rows),
        targets_(targets),
        plan_(plan),
        step_plan_(plan.steps),
        options_(options),
        coefs_(coefs),
        sums_(sums),
        weights_(plan.center.size(), 0.0),
        weight_sums_(sums.empty() ? 0 : weights_.size(), 0.0),
        l1_applied_(options.l1 > 0 ? weights_.size() : 0, 0.0) {
    std::copy(coefs.begin(), coefs.end() - 1, weights_.begin());
    state_.weights = weights_.data();
    state_.on_center = on_center(weights_);
    state_.intercept = coefs.back() + state_.on_center;
    state_.steps = steps;
    state_.scale = 1;
  }

  double steps() const { return state_.steps; }

  // Returns the mean loss that the rows met.
  double run_epoch(std::span<const int32_t> order) {
    state_.loss_sum = 0;
    size_t unsettled = 0;
    for (size_t done = 0; done < order.size();) {
      context_.checkpoint();
      size_t n = std::min({plan_.period - unsettled, order.size() - done, kMostSteps});
      const double before_average = options_.average_from - 1 - state_.steps;
      if (before_average > 0) n = std::min<double>(n, before_average);
      state_.weight_sums = !sums_.empty() && before_average <= 0 ? weight_sums_.data() : nullptr;
      const size_t taken =
          kernels_.run(rows_, targets_, step_plan_, {&order[done], n, order.size() - done}, state_);
      done += taken;
      unsettled += taken;
      if (unsettled == plan_.period || done == order.size() || taken < n ||
          taken == before_average) {
        settle();
        unsettled = 0;
      }
    }
    return state_.loss_sum / static_cast<double>(order.size());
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
    std::copy_n(weights_.begin(), d, coefs_.begin());
    coefs_[d] = state_.intercept - on_center(weights_);
    if (sums_.empty()) return;
    for (size_t j = 0; j < d; ++j) sums_[j] += weight_sums_[j];
    sums_[d] += intercept_sum_ - on_center(weight_sums_);
  }

 private:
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
  std::span<double> coefs_, sums_;
  Buffer<double> weights_, weight_sums_, l1_applied_;
  StepState state_{};
  double intercept_sum_ = 0, l1_due_ = 0;
};

// Runs an epoch, while another thread shuffles the rows for the next if one is free.
double run_and_shuffle(const Context& context, Trainer& trainer, std::vector<int32_t>& order,
                       Random& random) {
  std::vector<int32_t> next;
  double loss = 0;
  const auto run = [&](size_t task) {
    if (task == 0) {
      loss = trainer.run_epoch(order);
    } else {
      next = order;
      Random own = random;  // which shares no cache line with the trainer
      own.shuffle(std::span(next));
      random = own;
    }
  };
  parallel_chunks(context, 2, order.size() < 2048 ? 2 : 1, [&](size_t begin, size_t end, int) {
    for (size_t task = begin; task < end; ++task) run(task);
  });
  order = std::move(next);
  return loss;
}

}  // namespace

void fit_sgd(const Context& context, const Rows& rows, const SgdTargets& targets,
             const SgdScales& scales, const SgdOptions& options, SgdModels& models) {
  const size_t n_models = models.steps.size(), width = rows.columns + 1;
  const size_t sum_width = options.average_from < 0 ? 0 : width;
  require(
      models.coefs.size() == n_models * width && models.coef_sums.size() == n_models * sum_width,
      "the models and the rows have different numbers of columns");
  const Plan plan(context, rows, scales, options);
  models.epochs.assign(n_models, 0);
  models.converged.assign(n_models, false);
  models.losses.assign(n_models, 0);

  std::vector<int32_t> training, held_out;
  training.reserve(rows.count);
  for (size_t i = 0; i < rows.count; ++i) {
    if (targets.weights && targets.weights[i] == 0) continue;
    (targets.held_out && targets.held_out[i] ? held_out : training)
        .push_back(static_cast<int32_t>(i));
  }
  if (training.empty()) return;

  parallel_for(context, n_models, [&](size_t m, int) {
    const auto positive = static_cast<int32_t>(n_models == 1 ? 1 : m);
    Trainer trainer(context, rows, {targets.values, targets.labels, positive, targets.weights},
                    plan, options, {&models.coefs[m * width], width},
                    {models.coef_sums.data() + m * sum_width, sum_width}, models.steps[m]);
    Random random(options.seed + static_cast<uint64_t>(models.steps[m]), m);
    std::vector<int32_t> order = training;
    if (options.shuffle) random.shuffle(std::span(order));
    double best = INFINITY;
    for (int stalls = 0; models.epochs[m] < options.max_epochs && !models.converged[m];) {
      const double loss = options.shuffle && models.epochs[m] + 1 < options.max_epochs
                              ? run_and_shuffle(context, trainer, order, random)
                              : trainer.run_epoch(order);
      const double penalty = trainer.penalty();
      require(std::isfinite(loss + penalty),
              "SGD diverged. Use learning_rate='auto', lower eta0, or set standardize=True.");
      ++models.epochs[m];
      models.losses[m] = loss / plan.unit_loss;
      context.advance();
      if (options.tolerance < 0) continue;
      const double score = held_out.empty() ? loss + penalty : trainer.mean_loss(held_out);
      stalls = score >= best - options.tolerance * plan.unit_loss ? stalls + 1 : 0;
      best = std::min(best, score);
      if (stalls < options.patience) continue;
      models.converged[m] = !trainer.slow_down();
      stalls = 0;
    }
    trainer.write();
    models.steps[m] = trainer.steps();
  });
}

}  // namespace classica::svm
