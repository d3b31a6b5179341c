#include "core/svm/sgd/steps.h"

#include <math.h>

#include "core/svm/row_access.h"

namespace classica::svm {
namespace {

inline double clip(double x, double cap) {
  x = x > 0 ? x : 0;
  return x < cap ? x : cap;
}

struct Pull {
  double pull, loss;
};

// The loss, and minus its slope at the score that the step will reach, if that is `reach` times the
// pull away. For the logistic loss the slope is approximate, and limits the move to 2.
inline Pull evaluate(const LossShape& shape, double target, double score, double reach) {
  if (shape.logistic) {
    const double margin = target * score, decay = exp(-fabs(margin));
    const double odds = margin > 0 ? decay : 1;
    return {target * odds / (1 + decay + reach * odds / 2), log(1 + decay) + clip(-margin, 1e300)};
  }
  const double sign = shape.one_sided ? target : copysign(1, target - score);
  const double excess =
      shape.one_sided ? shape.threshold - target * score : fabs(target - score) - shape.threshold;
  const double slope = clip(excess * (1 / shape.softness), shape.cap);
  return {sign * clip(excess * (1 / (shape.softness + reach)), shape.cap),
          slope * (excess - shape.softness * slope / 2)};
}

double loss(const LossShape& shape, double target, double score) {
  return evaluate(shape, target, score, 0).loss;
}

inline double rate_after(const StepPlan& plan, double steps) {
  switch (plan.schedule) {
    case Schedule::kAuto:
      return plan.eta0 / (sqrt(1 + steps * plan.horizon) + plan.decay * steps);
    case Schedule::kOptimal:
      return plan.eta0 / (1 + plan.eta0 * plan.decay * steps);
    case Schedule::kInverseScaling:
      return plan.eta0 / (plan.decay == 0.5    ? sqrt(steps + 1)
                          : plan.decay == 0.25 ? sqrt(sqrt(steps + 1))
                                               : pow(steps + 1, plan.decay));
    default:
      return plan.eta0;
  }
}

struct Products {
  double dot, squared;  // of the centred row: with the unscaled weights, and with its own step
};

template <class T>
Products products(DenseRows<T> rows, int32_t i, const StepPlan& plan, const StepState& state) {
  Doubles dot(0.0), squared(0.0);
  rows.for_each_span([&, row = rows.row(i)](size_t j, size_t count) {
    const Doubles x = load_some(row + j, count) - Doubles::load_aligned(plan.center + j);
    dot += x * Doubles::load_aligned(state.weights + j);
    squared += x * x * Doubles::load_aligned(plan.rates + j);
  });
  return {xsimd::reduce_add(dot), xsimd::reduce_add(squared)};
}

template <class T>
Products products(SparseRows<T> rows, int32_t i, const StepPlan& plan, const StepState& state) {
  const SparseNorms norms = plan.norms[i];
  return {rows.dot(i, state.weights) + state.along_center * norms.on_center - state.on_center,
          norms.squared};
}

// Adds factor * p (x - m), or for a sparse row only factor * p x.
template <class Typed>
void add_step(Typed rows, int32_t i, const StepPlan& plan, double factor, double* out) {
  const double *center = plan.center, *rates = plan.rates;
  if constexpr (Typed::kSparse) {
    rows.for_each(i, [=](int32_t j, double x) { out[j] += factor * x * rates[j]; });
  } else {
    rows.for_each_span([=, row = rows.row(i)](size_t j, size_t count) {
      const Doubles x = load_some(row + j, count) - Doubles::load_aligned(center + j);
      xsimd::fma(x * Doubles::load_aligned(rates + j), Doubles(factor), Doubles::load_aligned(out + j))
          .store_aligned(out + j);
    });
  }
}

template <class Typed>
size_t run_typed(Typed rows, const StepPlan plan, const Example* examples, size_t n, size_t ahead,
                 StepState& shared) {
  constexpr size_t kNear = Typed::kSparse ? 3 : 12, kFar = 8;
  StepState state = shared;
  size_t k = 0;
  for (; k < n && state.scale > 1e-4; ++k) {
    if (k + kNear < n + ahead) rows.prefetch_row(examples[k + kNear].row);
    if (Typed::kSparse && k + kFar < n + ahead) {
      rows.prefetch_start(examples[k + kFar].row);
      prefetch(plan.norms + examples[k + kFar].row);
    }
    const auto [row, target, weight] = examples[k];
    const double rate = rate_after(plan, state.steps), step = rate * weight;
    const auto [dot, squared] = products(rows, row, plan, state);
    const double reach = plan.implicit ? step * (squared + plan.intercept_rate) : 0;
    const auto [pull, loss] = evaluate(plan.loss, target, state.scale * dot + state.intercept, reach);
    const double kept = 1 - rate * plan.shrinkage;
    state.scale *= kept > 1e-9 ? kept : 1e-9;
    if (pull != 0) {
      const double factor = pull * (step / state.scale);
      add_step(rows, row, plan, factor, state.weights);
      if (state.weight_sums) add_step(rows, row, plan, -factor * state.scale_sum, state.weight_sums);
      state.intercept += pull * (step * plan.intercept_rate);
      if constexpr (Typed::kSparse) {
        state.along_center -= factor;
        state.sums_along_center += factor * state.scale_sum;
        state.on_center += factor * (plan.norms[row].on_center - plan.center_squared);
      }
    }
    state.steps += 1;
    state.rate_sum += rate;
    state.loss_sum += weight * loss;
    state.scale_sum += state.scale;
    state.intercept_sum += state.intercept;
  }
  shared = state;
  return k;
}

size_t run(const Rows& any, const StepPlan& plan, const Example* examples, size_t n, size_t ahead,
           StepState& state) {
  size_t taken = 0;
  with_typed(any, [&](auto rows) { taken = run_typed(rows, plan, examples, n, ahead, state); });
  return taken;
}

}  // namespace
}  // namespace classica::svm

CLASSICA_KERNELS(classica::svm::SgdKernels, .run = classica::svm::run, .loss = classica::svm::loss)
