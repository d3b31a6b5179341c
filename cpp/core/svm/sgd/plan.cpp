#include "core/svm/sgd/plan.h"

#include <bit>
#include <cmath>

#include "core/runtime/parallel.h"
#include "core/simd/dispatch.h"
#include "core/svm/row_kernels.h"

namespace classica::svm {
namespace {

LossShape shape_of(SgdLoss loss, double epsilon) {
  constexpr double kNone = 1e-100, kEndless = 1e300;
  switch (loss) {
    case SgdLoss::kHinge:
      return {false, true, 1, kNone, 1};
    case SgdLoss::kSquaredHinge:
      return {false, true, 1, 0.5, kEndless};
    case SgdLoss::kModifiedHuber:
      return {false, true, 1, 0.5, 4};
    case SgdLoss::kPerceptron:  // a score of exactly zero counts as a mistake
      return {false, true, 2 * kNone, kNone, 1};
    case SgdLoss::kLog:
      return {true, true, 0, 1, 1};
    case SgdLoss::kSquared:
      return {false, false, 0, 1, kEndless};
    case SgdLoss::kHuber:
      return {false, false, 0, 1, epsilon};
    case SgdLoss::kEpsilonInsensitive:
      return {false, false, epsilon, kNone, 1};
    case SgdLoss::kSquaredEpsilonInsensitive:
      return {false, false, epsilon, 0.5, kEndless};
  }
  throw InvalidInput("unknown loss");
}

}  // namespace

Plan::Plan(const Context& context, const Rows& rows, const SgdScales& scales,
           const SgdOptions& options)
    : center(padded_columns(rows.columns), 0.0), rates(center) {
  const size_t d = rows.columns;
  steps.loss = shape_of(options.loss, options.epsilon);
  steps.schedule = options.schedule;
  steps.eta0 = options.eta0;
  steps.decay = options.decay;
  steps.shrinkage = options.l2;
  steps.intercept_rate = options.fit_intercept;
  steps.center = center.data();
  steps.rates = rates.data();
  std::fill_n(rates.begin(), d, 1.0);
  const bool is_auto = options.schedule == Schedule::kAuto;
  if (options.fit_intercept && (is_auto || scales.centers))
    std::copy_n(scales.mean, d, center.begin());
  if (is_auto) set_auto_rates(scales, options, d);
  if (rows.is_sparse()) set_norms(context, rows);

  // The same for dense and sparse rows, so that they give the same model.
  double nonzeros = 1;
  for (size_t j = 0; j < d; ++j) nonzeros += std::max(0.0, scales.density[j]);
  period = std::bit_ceil(std::max(static_cast<size_t>(7.3 * d / nonzeros), kMostSteps));

  LossShape without_tube = steps.loss;
  without_tube.threshold = 0;
  const auto loss = simd::kernels<SgdKernels>().total_loss;
  const StepTargets typical{&scales.target_spread, nullptr, 0, nullptr};
  const int32_t row = 0;
  const double score = 0;
  unit_loss = steps.loss.one_sided ? 1 : loss(without_tube, typical, &row, &score, 1);
}

void Plan::set_auto_rates(const SgdScales& scales, const SgdOptions& options, size_t columns) {
  // A loss whose slope is bounded needs longer steps for larger targets.
  const LossShape& loss = steps.loss;
  const double reach =
      loss.one_sided ? 1
                     : std::max(loss.softness, scales.target_spread / std::max(loss.cap, 1e-100));
  steps.implicit = options.loss != SgdLoss::kPerceptron;

  // A column's rate is one over the square of its typical non-zero value, so that a rare column's
  // steps are no larger than a common one's. The penalty's curvature bounds it.
  double squared_norm = steps.intercept_rate, least_rate = 1e300, used = 1;
  for (size_t j = 0; j < columns; ++j) {
    const double offset = scales.mean[j] - center[j], spread = scales.variance[j] + offset * offset;
    rates[j] = spread > 0 ? 1 / (spread / scales.density[j] + options.l2 * reach) : 0;
    if (rates[j] == 0) continue;
    squared_norm += rates[j] * spread;
    least_rate = std::min(least_rate, rates[j]);
    ++used;
  }
  steps.eta0 = options.eta0 * reach * (loss.logistic ? 4 : 1) / std::max(squared_norm, 1.0);
  steps.shrinkage = used > 1 ? options.l2 * least_rate : 0;
  steps.horizon = 1 / used;
  steps.decay = steps.eta0 * steps.shrinkage;
}

void Plan::set_norms(const Context& context, const Rows& rows) {
  for (size_t j = 0; j < rows.columns; ++j)
    steps.center_squared += center[j] * rates[j] * center[j];
  norms_.resize(rows.count);
  steps.norms = norms_.data();
  parallel_chunks(context, rows.count, 1024, [&](size_t begin, size_t end, int) {
    for (size_t i = begin; i < end; ++i) {
      double own = 0, cross = 0;
      rows.for_each(i, [&](size_t j, double x) {
        own += x * rates[j] * x;
        cross += x * rates[j] * center[j];
      });
      norms_[i] = {cross, std::max(own - 2 * cross + steps.center_squared, 0.0)};
    }
  });
}

}  // namespace classica::svm
