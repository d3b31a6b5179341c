#include "core/svm/sgd/steps.h"

#include <math.h>

#include "core/svm/sgd/band.h"
#include "core/svm/sgd/loss.h"

namespace classica::svm {
namespace {

// A run of steps, by position. Steps of weight zero pad it to whole vectors.
struct Steps {
  using Values = double[kMostSteps];
  alignas(64) Values targets, weights;
  Values lengths;     // the rate times the weight
  Values scales;      // before the step
  Values factors;     // from the pull to the change of the unscaled weights
  Values scale_sums;  // before the step
  Values scores, pulls;
  size_t count;

  size_t padded() const { return (count + kLanes - 1) / kLanes * kLanes; }
};

void read_targets(const StepTargets from, const int32_t* which, Steps& steps) {
  const size_t n = steps.count;
  for (size_t k = 0; k < n; ++k) {
    steps.targets[k] =
        from.labels ? 2 * (from.labels[which[k]] == from.positive) - 1 : from.values[which[k]];
    steps.weights[k] = from.weights ? from.weights[which[k]] : 1;
  }
  for (size_t k = n; k < steps.padded(); ++k) {
    steps.targets[k] = steps.weights[k] = steps.scores[k] = 0;
  }
}

double sum_losses(const LossShape shape, const Steps& steps) {
  Doubles sum(0.0);
  for (size_t k = 0; k < steps.count; k += kLanes) {
    sum +=
        load(steps.weights + k) * loss_of(shape, load(steps.targets + k), load(steps.scores + k));
  }
  return xsimd::reduce_add(sum);
}

void write_rates(const StepPlan plan, double first, int n, double* rates) {
  const auto write = [=](const auto& divisor) {
    for (int k = 0; k < n; ++k) rates[k] = plan.eta0 / divisor(first + k);
  };
  if (plan.schedule == Schedule::kAuto) {
    write([=](double t) { return sqrt(1 + t * plan.horizon) + plan.decay * t; });
  } else if (plan.schedule == Schedule::kOptimal) {
    write([=](double t) { return 1 + plan.eta0 * plan.decay * t; });
  } else if (plan.schedule != Schedule::kInverseScaling) {
    write([](double) { return 1.0; });
  } else if (plan.decay == 0.5) {
    write([](double t) { return sqrt(t + 1); });
  } else if (plan.decay == 0.25) {
    write([](double t) { return sqrt(sqrt(t + 1)); });
  } else {
    write([=](double t) { return pow(t + 1, plan.decay); });
  }
}

// Does the part of the steps that needs no score.
void prepare(const StepTargets& targets, const StepPlan& plan, StepOrder order, StepState& state,
             Steps& steps) {
  alignas(64) double rates[kMostSteps], kept[kMostSteps];
  write_rates(plan, state.steps, static_cast<int>(order.count), rates);
  const double shrinkage = plan.shrinkage;
  for (size_t k = 0; k < order.count; ++k) {
    const double share = 1 - rates[k] * shrinkage;
    kept[k] = share > 1e-9 ? share : 1e-9;
  }
  double scale = state.scale, scale_sum = state.scale_sum, rate_sum = state.rate_sum;
  size_t n = 0;
  for (; n < order.count && scale > 1e-4; ++n) {
    steps.scales[n] = scale;
    steps.scale_sums[n] = scale_sum;
    scale *= kept[n];
    scale_sum += scale;
    rate_sum += rates[n];
  }
  state.scale = scale;
  state.scale_sum = scale_sum;
  state.rate_sum = rate_sum;
  state.steps += static_cast<double>(n);

  steps.count = n;
  read_targets(targets, order.rows, steps);
  for (size_t k = 0; k < n; ++k) {
    steps.lengths[k] = rates[k] * steps.weights[k];
    steps.factors[k] = steps.lengths[k] / (steps.scales[k] * kept[k]);
  }
  for (size_t k = n; k < steps.padded(); ++k) {
    steps.lengths[k] = steps.factors[k] = steps.scales[k] = steps.scale_sums[k] = 0;
  }
}

// The sum over a dense row of term(x - m, first column, sum so far), in two chains.
template <class T, class Term>
double sum_centered(DenseRows<T> rows, int32_t i, const StepPlan& plan, const Term& term) {
  Doubles even(0.0), odd(0.0);
  rows.for_each_span([&, row = rows.row(i)](size_t j, size_t count) {
    const Doubles sum = term(load_some(row + j, count) - load(plan.center + j), j, even);
    even = odd;
    odd = sum;
  });
  return xsimd::reduce_add(even + odd);
}

// A centred row's product with the unscaled weights.
template <class Typed>
double times_weights(Typed rows, int32_t i, const StepPlan& plan, const StepState& state) {
  if constexpr (Typed::kSparse) {
    return rows.dot(i, state.weights) + state.along_center * plan.norms[i].on_center -
           state.on_center;
  } else {
    return sum_centered(rows, i, plan, [&](Doubles x, size_t j, Doubles sum) {
      return xsimd::fma(x, load(state.weights + j), sum);
    });
  }
}

template <class Typed>
double times_own_step(Typed rows, int32_t i, const StepPlan& plan) {
  if constexpr (Typed::kSparse) {
    return plan.norms[i].squared;
  } else {
    return sum_centered(rows, i, plan, [&](Doubles x, size_t j, Doubles sum) {
      return xsimd::fma(x * load(plan.rates + j), x, sum);
    });
  }
}

// Adds factor * p (x - m), or for a sparse row only factor * p x.
template <class Typed>
void add_step(Typed rows, int32_t i, const StepPlan& plan, double factor, double* out) {
  const double *center = plan.center, *rates = plan.rates;
  if constexpr (Typed::kSparse) {
    rows.for_each(i, [=](int32_t j, double x) { out[j] += factor * x * rates[j]; });
  } else {
    rows.for_each_span([=, row = rows.row(i)](size_t j, size_t count) {
      const Doubles x = load_some(row + j, count) - load(center + j);
      xsimd::fma(x * load(rates + j), Doubles(factor), load(out + j)).store_aligned(out + j);
    });
  }
}

template <class Pull, class Typed>
void step_singly(Typed rows, const StepPlan plan, StepOrder order, StepState& shared,
                 Steps& steps) {
  constexpr size_t kNear = Typed::kSparse ? 4 : 8, kFar = 10;
  StepState state = shared;
  for (size_t k = 0; k < steps.count; ++k) {
    if (k + kNear < order.known) rows.prefetch_row(order.rows[k + kNear]);
    if (Typed::kSparse && k + kFar < order.known) {
      rows.prefetch_start(order.rows[k + kFar]);
      prefetch(plan.norms + order.rows[k + kFar]);
    }
    const int32_t row = order.rows[k];
    const double score = steps.scales[k] * times_weights(rows, row, plan, state) + state.intercept;
    const auto pull_at = [&](double reach) {
      return Pull(plan.loss, steps.targets[k], reach, score).get().first();
    };
    steps.scores[k] = score;
    double& pull = steps.pulls[k] = pull_at(0);
    if (pull == 0) continue;
    if (plan.implicit) {
      pull = pull_at(steps.lengths[k] * (times_own_step(rows, row, plan) + plan.intercept_rate));
    }
    const double factor = pull * steps.factors[k], in_sums = factor * steps.scale_sums[k];
    add_step(rows, row, plan, factor, state.weights);
    if (state.weight_sums) add_step(rows, row, plan, -in_sums, state.weight_sums);
    state.intercept += pull * (steps.lengths[k] * plan.intercept_rate);
    if constexpr (Typed::kSparse) {
      state.along_center -= factor;
      state.sums_along_center += in_sums;
      state.on_center += factor * (plan.norms[row].on_center - plan.center_squared);
    }
  }
  shared = state;
}

// The same steps, a row in each lane. All the rows of a band are scored before it, and each step
// then corrects the later scores through the rows' products, without waiting for the weights.
template <class Pull, class T>
void step_in_bands(DenseRows<T> rows, const StepPlan plan, StepOrder order, StepState& state,
                   Steps& steps) {
  constexpr size_t kAhead = 24;
  alignas(64) static constexpr double kPositions[] = {0, 1, 2, 3, 4, 5, 6, 7};
  double intercept = state.intercept;
  Band band;
  for (size_t k = 0; k < steps.count; k += kLanes) {
    for (size_t next = k + kAhead; next < k + kAhead + kLanes && next < order.known; ++next) {
      rows.prefetch_row(order.rows[next]);
    }
    band.read(rows, order.rows + k, steps.count - k, plan);
    const Doubles lengths = load(steps.lengths + k), scales = load(steps.scales + k);
    const Doubles reach =
        plan.implicit ? lengths * (band.times_own_step(plan.rates) + plan.intercept_rate) : 0.0;
    Doubles scores = xsimd::fma(scales, band.times(state.weights), Doubles(intercept));
    Pull pull(plan.loss, load(steps.targets + k), reach, scores);
    Doubles pulls = pull.get();
    if (xsimd::any(pulls != 0.0)) {
      for (size_t r = 0; r + 1 < kLanes; ++r) {
        const Doubles on_all = xsimd::fma(scales * steps.factors[k + r], band.times_step(r),
                                          Doubles(steps.lengths[k + r] * plan.intercept_rate));
        const auto is_later = load(kPositions) > kPositions[r];
        const Doubles effect = xsimd::select(is_later, on_all, Doubles(0.0));
        const Doubles amount = spread_lane(pulls, r);
        scores = xsimd::fma(amount, effect, scores);
        pull.shift(amount, effect);
        pulls = pull.get();
      }
      const Doubles factors = pulls * load(steps.factors + k);
      band.add_steps(factors, state.weights);
      if (state.weight_sums)
        band.add_steps(-factors * load(steps.scale_sums + k), state.weight_sums);
      intercept += xsimd::reduce_add(pulls * lengths) * plan.intercept_rate;
    }
    scores.store_aligned(steps.scores + k);
    pulls.store_aligned(steps.pulls + k);
  }
  state.intercept = intercept;
}

template <class Pull>
void take_steps(const Rows& any, const StepPlan& plan, StepOrder order, StepState& state,
                Steps& steps) {
  with_typed(any, [&](auto rows) {
    if constexpr (!rows.kSparse) {
      if (rows.columns <= kNarrow) return step_in_bands<Pull>(rows, plan, order, state, steps);
    }
    step_singly<Pull>(rows, plan, order, state, steps);
  });
}

size_t run(const Rows& rows, const StepTargets& targets, const StepPlan& plan, StepOrder order,
           StepState& state) {
  Steps steps;
  prepare(targets, plan, order, state, steps);
  double intercept = state.intercept;
  const auto take = plan.loss.logistic ? take_steps<LogisticPull> : take_steps<RampPull>;
  take(rows, plan, order, state, steps);
  state.loss_sum += sum_losses(plan.loss, steps);
  for (size_t k = 0; state.weight_sums && k < steps.count; ++k) {
    intercept += steps.pulls[k] * steps.lengths[k] * plan.intercept_rate;
    state.intercept_sum += intercept;
  }
  return steps.count;
}

double total_loss(const LossShape& shape, const StepTargets& targets, const int32_t* which,
                  const double* scores, size_t n) {
  Steps steps;
  steps.count = n;
  read_targets(targets, which, steps);
  for (size_t k = 0; k < n; ++k) steps.scores[k] = scores[k];
  return sum_losses(shape, steps);
}

}  // namespace
}  // namespace classica::svm

CLASSICA_KERNELS(classica::svm::SgdKernels, .run = classica::svm::run,
                 .total_loss = classica::svm::total_loss)
