// Dual coordinate descent with shrinking (Hsieh, Chang, Lin, Keerthi and Sundararajan 2008).

#include "core/svm/linear/dual_descent.h"

#include "core/runtime/buffer.h"
#include "core/runtime/parallel.h"
#include "core/runtime/random.h"
#include "core/simd/dispatch.h"
#include "core/svm/linear/dual_step.h"
#include "core/svm/linear/gap.h"
#include "core/svm/row_kernels.h"

namespace classica::svm {

RowNorms::RowNorms(const Design& design, std::span<const int32_t> which)
    : squared(which.size()), on_center(which.size()) {
  std::vector<double> center(design.columns());
  for (size_t j = 0; j < center.size(); ++j) {
    center[j] = design.center(j);
    center_squared += center[j] * center[j];
  }
  const size_t chunk = (1 << 17) / (design.rows.row_length() + 4) + 1;
  parallel_chunks(design.context, which.size(), chunk, [&](size_t begin, size_t end, int) {
    for (size_t i = begin; i < end; ++i) {
      double own = 0, cross = 0;
      design.rows.for_each(which[i], [&](size_t j, double x) {
        own += x * x;
        cross += x * center[j];
      });
      on_center[i] = cross;
      squared[i] = std::max(own - 2 * cross + center_squared, 0.0);
    }
  });
}

namespace {

// Beyond this much work, in passes over all the rows, Newton's method is quicker.
constexpr double kMostPasses = 200;

class DualDescent {
 public:
  DualDescent(const Design& design, const RowNorms& norms, const Problem& problem,
              const LinearOptions& options)
      : design_(design),
        problem_(problem),
        options_(options),
        sums_(padded_columns(design.columns()), 0.0),
        order_(problem.size()),
        scores_(problem.size()) {
    double mean_squared = 0;
    for (size_t i = 0; i < problem.size(); ++i) {
      const double reach = options.squared ? 1e100 : 1;
      order_[i] = {problem.rows[i],
                   static_cast<int32_t>(i),
                   problem.targets[i],
                   0,
                   problem.lower(i) * reach,
                   problem.upper(i) * reach,
                   options.squared ? 0.5 / problem.costs[i] : 0,
                   norms.squared[i],
                   norms.on_center[i]};
      mean_squared += (norms.squared[i] + order_[i].softness) / problem.size();
    }
    state_ = {sums_.data(), 0, 0, norms.center_squared, 0, 0, problem.epsilon};
    if (design.has_intercept) {
      state_.anchor = problem.target_mean();
      state_.stiffness = mean_squared / 100;
    }
  }

  Solution run(uint64_t seed) {
    const size_t n = problem_.size(), slice = (1 << 20) / (design_.rows.row_length() + 8) + 1;
    Random random(seed);
    size_t active = n;
    double slack = 1e300, passes = 0, dual = 0, trigger = options_.tolerance;
    solution_.outcome = Outcome::kIterationLimit;
    while (solution_.iterations < options_.max_iterations && passes < kMostPasses) {
      ++solution_.iterations;
      passes += static_cast<double>(active) / n;
      random.shuffle(std::span(order_.data(), active));
      DualSweep epoch{};
      for (size_t first = 0; first < active; first += slice) {
        design_.context.checkpoint();
        const DualSweep part = simd::kernels<DualKernels>().sweep(
            design_.rows, &order_[first], std::min(slice, active - first), slack, state_);
        for (size_t k = 0; k < part.kept && epoch.kept < first; ++k) {
          std::swap(order_[epoch.kept + k], order_[first + k]);
        }
        epoch = {epoch.kept + part.kept, std::max(epoch.violation, part.violation),
                 epoch.gain + part.gain};
      }
      active = epoch.kept;
      slack = epoch.violation;
      dual += epoch.gain;
      state_.anchor += state_.stiffness * state_.total;
      // A pass gains a fairly steady share of what is left, so the gap is measured only when the
      // gain suggests that it has closed.
      if (epoch.gain > trigger * dual) continue;
      const double gap = measure();
      passes += 0.5;
      if (gap <= options_.tolerance) {
        solution_.outcome = Outcome::kConverged;
        return std::move(solution_);
      }
      trigger = epoch.gain / dual * std::clamp(options_.tolerance / gap, 0.01, 0.5);
      active = readmit(active);
    }
    measure();
    return std::move(solution_);
  }

 private:
  // Writes the solution and the scores, and returns the gap as a share of the objective.
  double measure() {
    const size_t d = design_.columns();
    std::vector<double>& coefs = solution_.weights;
    coefs.resize(d + 1);
    solution_.squared_norm = 0;
    for (size_t j = 0; j < d; ++j) {
      coefs[j] = design_.spread(j) > 0 ? sums_[j] - state_.total * design_.center(j) : 0;
      solution_.squared_norm += coefs[j] * coefs[j];
    }
    solution_.intercept = coefs[d] = state_.anchor;
    design_.multiply(problem_.rows, coefs.data(), scores_.data());
    coefs.pop_back();
    solution_.multipliers.resize(problem_.size());
    for (const DualRow& row : order_) solution_.multipliers[row.position] = row.multiplier;
    Gap sums;
    for (size_t i = 0; i < problem_.size(); ++i) {
      sums.add(problem_, options_.squared, i, problem_.targets[i] - scores_[i],
               solution_.multipliers[i]);
    }
    // The multipliers' sum is the objective's slope in the intercept, which is nearly right.
    const double reach = std::sqrt(options_.tolerance) * problem_.target_scale();
    if (design_.has_intercept) sums.gap += std::abs(state_.total) * reach;
    return sums.gap > 0 ? sums.gap / (sums.loss + solution_.squared_norm / 2) : 0;
  }

  // Brings back the rows that were set aside and would now move.
  size_t readmit(size_t active) {
    for (size_t k = active; k < order_.size(); ++k) {
      const DualRow& row = order_[k];
      const double residual = row.target - scores_[row.position];
      if (residual + rise_of(row.multiplier, row.upper, problem_.epsilon) > 0 ||
          residual + fall_of(row.multiplier, row.lower, problem_.epsilon) < 0) {
        std::swap(order_[active++], order_[k]);
      }
    }
    return active;
  }

  const Design& design_;
  const Problem& problem_;
  const LinearOptions& options_;
  Buffer<double> sums_;
  std::vector<DualRow> order_;
  std::vector<double> scores_;
  DualState state_{};
  Solution solution_;
};

}  // namespace

Solution solve_by_dual_descent(const Design& design, const RowNorms& norms, const Problem& problem,
                               const LinearOptions& options, uint64_t seed) {
  return DualDescent(design, norms, problem, options).run(seed);
}

}  // namespace classica::svm
