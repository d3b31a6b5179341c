// A squared loss is piecewise quadratic, and Newton's method ends on it in a few steps (Keerthi and
// DeCoste 2005). A plain loss has a kink, which the method of multipliers rounds off: each of its
// stages is piecewise quadratic too, and their solutions tend to the exact one (Yan and Li 2020).

#include "core/svm/linear/newton.h"

#include <numeric>

#include "core/runtime/parallel.h"
#include "core/simd/dispatch.h"
#include "core/svm/linear/gap.h"
#include "core/svm/linear/quadratic.h"
#include "core/svm/row_kernels.h"

namespace classica::svm {
namespace {

constexpr double kUnbounded = 1e300;
constexpr size_t kChunk = 1 << 14;

class Newton {
 public:
  Newton(const Design& design, const Problem& problem, const LinearOptions& options, Solution start)
      : design_(design),
        problem_(problem),
        options_(options),
        solution_(std::move(start)),
        ramp_{2, kUnbounded, problem.epsilon, problem.classifies},
        quadratic_(design, problem.rows),
        coefs_(design.width()),
        pull_(design.width()) {
    for (auto* row_values :
         {&costs_, &residuals_, &direction_, &multipliers_, &pulled_, &curved_}) {
      row_values->assign(round_up(problem.size(), 8), 0.0);
    }
    if (!solution_.weights.empty()) {
      std::copy(solution_.weights.begin(), solution_.weights.end(), coefs_.begin());
      coefs_.back() = solution_.intercept;
      std::copy(solution_.multipliers.begin(), solution_.multipliers.end(), multipliers_.begin());
      design.multiply(problem.rows, coefs_.data(), direction_.data());
    } else if (design.has_intercept) {
      coefs_.back() = problem.classifies ? 0 : problem.target_mean();
      std::fill_n(direction_.begin(), problem.size(), coefs_.back());
    }
    for (size_t i = 0; i < problem.size(); ++i) {
      costs_[i] = problem.classifies ? problem.costs[i] * problem.targets[i] : problem.costs[i];
      residuals_[i] = problem.targets[i] - direction_[i];
    }
  }

  Solution run() {
    // The last step squares the error, but only if it is exact.
    const bool converged = options_.squared ? minimise(options_.tolerance / 10) : run_stages();
    solution_.outcome = converged ? Outcome::kConverged : Outcome::kIterationLimit;
    if (problem_.hard_margin && !converged) solution_.outcome = Outcome::kNotSeparable;
    solution_.multipliers.assign(multipliers_.begin(), multipliers_.begin() + problem_.size());
    solution_.weights.assign(coefs_.begin(), coefs_.end() - 1);
    solution_.intercept = coefs_.back();
    solution_.squared_norm = dot(coefs_, coefs_);
    return std::move(solution_);
  }

 private:
  // The penalty's inner product, which leaves out the intercept.
  static double dot(const std::vector<double>& a, const std::vector<double>& b) {
    return std::inner_product(a.begin(), a.end() - 1, b.begin(), 0.0);
  }

  double penalty(const std::vector<double>& step, double length) const {
    double sum = 0;
    for (size_t j = 0; j < design_.columns(); ++j) {
      const double weight = coefs_[j] + length * step[j];
      sum += options_.l1_penalty ? std::abs(weight) : weight * weight / 2;
    }
    return sum;
  }

  // Each stage shifts the targets by the last multipliers, and steepens the ramp.
  bool run_stages() {
    const size_t n = problem_.size();
    const double scale = problem_.target_scale();
    ramp_.cap = problem_.hard_margin ? kUnbounded : 1;
    ramp_.steepness = 1 / scale;
    std::vector<double> shifts(n);
    double accuracy = 1e-3;
    for (int stage = 0; stage < 100; ++stage) {
      for (size_t i = 0; i < n; ++i) {
        const double shift = multipliers_[i] / (problem_.costs[i] * ramp_.steepness);
        residuals_[i] += shift - shifts[i];
        shifts[i] = shift;
      }
      if (!minimise(accuracy)) return false;
      Progress progress = measure(shifts);
      // The gap is only a bound where the stage is solved to the end.
      if (progress.is_enough) {
        if (!minimise(1e-15)) return false;
        progress = measure(shifts);
        if (progress.is_enough) return true;
      }
      accuracy = std::min(accuracy, progress.relative_gap / 100);
      const double steepest = problem_.hard_margin ? 1e18 : 1e8;
      ramp_.steepness = std::min(ramp_.steepness * 3, steepest / scale);
    }
    return false;
  }

  struct Progress {
    double relative_gap;
    bool is_enough;
  };

  Progress measure(const std::vector<double>& shifts) const {
    Gap sums;
    double violation = 0;
    for (size_t i = 0; i < problem_.size(); ++i) {
      sums.add(problem_, false, i, residuals_[i] - shifts[i], multipliers_[i]);
      const double shift = multipliers_[i] / (problem_.costs[i] * ramp_.steepness);
      violation = std::max(violation, std::abs(shift - shifts[i]));
    }
    if (problem_.hard_margin) return {violation * violation, violation <= options_.violation};
    const double objective = sums.loss + dot(coefs_, coefs_) / 2;
    // Rounding of the scores sets a floor, which matters when the fit is perfect.
    const bool is_closed =
        sums.gap <= options_.tolerance * objective || violation <= 1e-14 * problem_.target_scale();
    return {objective > 0 ? std::max(sums.gap, 0.0) / objective : 0,
            is_closed && violation <= options_.violation};
  }

  void set_multipliers() {
    parallel_chunks(design_.context, costs_.size(), kChunk, [&](size_t begin, size_t end, int) {
      kernels_.multipliers(ramp_, &costs_[begin], &residuals_[begin], end - begin,
                           &multipliers_[begin], &curved_[begin]);
    });
  }

  void update_pull(bool afresh) {
    const Update update(problem_.rows, multipliers_.data(), pulled_.data(), afresh);
    const std::vector<double> change = design_.sum_rows(update.rows, update.values.data());
    for (size_t j = 0; j < pull_.size(); ++j)
      pull_[j] = (update.replaces ? 0 : pull_[j]) + change[j];
    std::copy(multipliers_.begin(), multipliers_.end(), pulled_.begin());
  }

  // Steps until the decrease is under `accuracy` times the objective; false at the iteration limit.
  bool minimise(double accuracy) {
    set_multipliers();
    for (int stalls = 0; solution_.iterations < options_.max_iterations;) {
      update_pull(++solution_.iterations % 32 == 0);
      quadratic_.set_curvature(curved_, ramp_.steepness);
      const std::vector<double> step = options_.l1_penalty ? quadratic_.lasso_step(coefs_, pull_)
                                                           : quadratic_.ridge_step(coefs_, pull_);
      design_.multiply(problem_.rows, step.data(), direction_.data());
      const LossAlong before = loss_along(0);
      const double objective = before.value + penalty(step, 0);
      require(std::isfinite(objective), "The objective overflows. Scale X and y, or lower C.");
      const double slope = before.slope + (options_.l1_penalty ? penalty(step, 1) - penalty(step, 0)
                                                               : dot(coefs_, step));
      if (!(slope < 0)) return true;
      const double length =
          options_.l1_penalty ? backtrack(step, objective, slope) : line_minimum(step, slope);
      for (size_t j = 0; j < coefs_.size(); ++j) coefs_[j] += length * step[j];
      for (size_t i = 0; i < problem_.size(); ++i) residuals_[i] -= length * direction_[i];
      set_multipliers();
      if (-slope * std::max(length, 1.0) <= std::max(accuracy, 1e-15) * objective) return true;
      // Steps whose gain is lost in rounding are the end too.
      if (-slope * length <= 1e-15 * objective && ++stalls == 3) return true;
    }
    return false;
  }

  LossAlong loss_along(double length) const {
    std::vector<LossAlong> parts(ceil_div(costs_.size(), kChunk));
    parallel_chunks(design_.context, costs_.size(), kChunk, [&](size_t begin, size_t end, int) {
      parts[begin / kChunk] = kernels_.loss_along(ramp_, &costs_[begin], &residuals_[begin],
                                                  &direction_[begin], length, end - begin);
    });
    LossAlong sum{};
    for (const LossAlong& part : parts) {
      sum = {sum.value + part.value, sum.slope + part.slope, sum.curvature + part.curvature};
    }
    return sum;
  }

  // The slope along the step rises piecewise linearly: Newton's method, within a bracket.
  double line_minimum(const std::vector<double>& step, double first_slope) const {
    const double cross = dot(coefs_, step), square = dot(step, step);
    double low = 0, high = kUnbounded, length = 1;
    for (int trial = 0; trial < 100; ++trial) {
      const LossAlong loss = loss_along(length);
      const double slope = loss.slope + cross + length * square;
      if (std::abs(slope) <= -first_slope / 100) return length;
      (slope < 0 ? low : high) = length;
      if (high - low <= 1e-6 * high) break;
      length -= slope / (loss.curvature + square);
      if (length > low && length < high) continue;
      length = high == kUnbounded ? 4 * low : low > 0 ? (low + high) / 2 : high / 4;
    }
    return low;
  }

  double backtrack(const std::vector<double>& step, double objective, double slope) const {
    for (int halvings = 0; halvings < 50; ++halvings) {
      const double length = std::ldexp(1, -halvings);
      const double value = loss_along(length).value + penalty(step, length);
      if (value <= objective * (1 + 1e-15) + 0.01 * length * slope) return length;
    }
    return 0;
  }

  const RowKernels& kernels_ = simd::kernels<RowKernels>();
  const Design& design_;
  const Problem& problem_;
  const LinearOptions& options_;
  Solution solution_;
  Ramp ramp_;
  Quadratic quadratic_;
  std::vector<double> coefs_, pull_;
  // By row. The pull is the sum of the rows times `pulled_`.
  Buffer<double> costs_, residuals_, direction_, multipliers_, pulled_, curved_;
};

}  // namespace

Solution solve_by_newton(const Design& design, const Problem& problem, const LinearOptions& options,
                         Solution start) {
  return Newton(design, problem, options, std::move(start)).run();
}

}  // namespace classica::svm
