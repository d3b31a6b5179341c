// Decomposition in the manner of Joachims (1999): choose a working set of violators, optimise it
// on its own small kernel matrix, and compute long kernel rows only for multipliers that moved.

#include "core/svm/kernel/smo.h"

#include <cmath>

#include "core/simd/dispatch.h"
#include "core/svm/kernel/active_set.h"
#include "core/svm/kernel/steps.h"

namespace classica::svm {
namespace {

// A hard margin narrower than this share of the data's radius counts as none.
constexpr double kNarrowestMargin = 1e-5;

template <class T>
class Smo {
 public:
  // Goes on from the solution's multipliers, whose residuals are given.
  Smo(const Context& context, const Points<T>& points, const Problem& problem,
      const SmoOptions& options, Solution& solution, std::vector<double>& residuals)
      : context_(context),
        problem_(problem),
        options_(options),
        solution_(solution),
        active_(context, points, problem, solution.multipliers, residuals, options.cache_bytes),
        chosen_(points.size()) {}

  void run() {
    for (solution_.outcome = Outcome::kConverged;;) {
      context_.checkpoint();
      scan();
      const bool optimal = violation() < options_.tolerance;
      if (optimal && active_.is_whole()) break;
      if (optimal || active_.restore_is_due()) {
        active_.restore(working_);
        continue;
      }
      if (solution_.iterations >= options_.max_iterations) {
        solution_.outcome = Outcome::kIterationLimit;
      } else if (problem_.hard_margin && hulls_meet()) {
        solution_.outcome = Outcome::kNotSeparable;
      }
      if (solution_.outcome != Outcome::kConverged) break;
      choose_working_set();
      if (options_.shrinking) active_.shrink(largest_gain_, least_cost_, working_);
      optimise_working_set();
    }
    active_.restore(working_);
    scan();
    set_intercept();
  }

 private:
  double violation() const { return largest_gain_ - least_cost_; }

  // A larger set needs fewer long rows, but its own matrix grows as the square.
  size_t working_size() const {
    const auto size = static_cast<size_t>(9 * std::sqrt(active_.size()));
    return std::min(round_up(size, 64), kLargestWorkingSet);
  }

  // The best point of each of a few interleaved groups is nearly as good as the best few points,
  // and takes no sorting.
  void scan() {
    const size_t groups = round_up(working_size() / 5, 8);
    scores_.resize(2 * groups);
    candidates_.resize(2 * groups);
    const auto scan_side = [&](const Buffer<double>& changes, double sign, size_t first) {
      simd::kernels<ScanKernels>().best_of_groups(active_.residuals.data(), changes.data(), sign,
                                                  changes.size(), groups, &scores_[first],
                                                  &candidates_[first]);
      return sign * *std::max_element(&scores_[first], &scores_[first] + groups);
    };
    largest_gain_ = scan_side(active_.rises, 1, 0);
    least_cost_ = scan_side(active_.falls, -1, groups);
  }

  // The candidates, and then the last set's free points, the newest first.
  void choose_working_set() {
    const size_t size = working_size();
    std::vector<int32_t> next;
    const auto add = [&](int32_t position) {
      if (next.size() < size && !chosen_[position]) next.push_back(position);
      chosen_[position] = true;
    };
    for (size_t k = 0; k < candidates_.size(); ++k) {
      const double rival = k < candidates_.size() / 2 ? least_cost_ : -largest_gain_;
      if (scores_[k] > rival) add(static_cast<int32_t>(candidates_[k]));
    }
    for (const int32_t position : working_) {
      if (active_.rises[position] == active_.falls[position]) add(position);
    }
    for (const int32_t position : next) chosen_[position] = false;
    for (const int32_t position : working_) chosen_[position] = false;
    working_ = std::move(next);
  }

  void optimise_working_set() {
    const size_t n = working_.size(), stride = active_.write_matrix(working_, matrix_);
    const double unit = violation(), middle = (largest_gain_ + least_cost_) / 2;
    wide_.resize(3 * n);
    narrow_.assign(4 * stride, T{});
    double *multipliers = wide_.data(), *lower = multipliers + n, *upper = lower + n;
    T *residuals = narrow_.data(), *rises = residuals + stride, *falls = rises + stride;
    T* diagonal = falls + stride;
    std::fill_n(rises, stride, static_cast<T>(-kBlocked));
    std::fill_n(falls, stride, static_cast<T>(kBlocked));
    for (size_t k = 0; k < n; ++k) {
      const int32_t point = active_.members[working_[k]];
      multipliers[k] = solution_.multipliers[point];
      lower[k] = problem_.lower(point);
      upper[k] = problem_.upper(point);
      residuals[k] = static_cast<T>((active_.residuals[working_[k]] - middle) / unit);
      rises[k] = static_cast<T>(rise_of(multipliers[k], upper[k], problem_.epsilon / unit));
      falls[k] = static_cast<T>(fall_of(multipliers[k], lower[k], problem_.epsilon / unit));
      diagonal[k] = matrix_[k * stride + k];
      require(std::isfinite(diagonal[k]) && std::isfinite(residuals[k]),
              "The kernel's values overflow. Set standardize=True, or lower gamma or degree.");
      squared_radius_ = std::max<double>(squared_radius_, diagonal[k]);
    }
    const WorkingSet<T> set{n,     stride,           matrix_.data(), multipliers, lower,
                            upper, problem_.epsilon, unit,           residuals,   rises,
                            falls, diagonal};
    // Cutting the violation tenfold is enough, as the rest of the points will move it again.
    const double goal = std::max(0.1, options_.tolerance / (2 * unit));
    const auto limit = std::min<int64_t>(4 * n, options_.max_iterations - solution_.iterations);
    // A set that rounding has stalled uses up its allowance, so that the loop ends.
    const int64_t steps = simd::kernels<StepKernels<T>>().optimise(set, goal, limit);
    solution_.iterations += steps > 0 ? steps : limit;
    active_.move(working_, multipliers);
  }

  // Scaled to sum to one in each class, the multipliers pick a point in each class's convex hull.
  // No margin is wider than the distance between the two.
  bool hulls_meet() const {
    double total = 0, squared_norm = 0;
    for (size_t position = 0; position < active_.size(); ++position) {
      const int32_t point = active_.members[position];
      const double multiplier = solution_.multipliers[point];
      total += std::abs(multiplier) / 2;
      squared_norm += multiplier * (problem_.targets[point] - active_.residuals[position]);
    }
    const double narrowest = kNarrowestMargin * total;
    return total > 0 && squared_norm <= narrowest * narrowest * squared_radius_;
  }

  void set_intercept() {
    double sum = 0, free = 0;
    solution_.squared_norm = 0;
    for (size_t i = 0; i < active_.size(); ++i) {
      const double residual = active_.residuals[i];
      solution_.squared_norm += solution_.multipliers[i] * (problem_.targets[i] - residual);
      if (active_.rises[i] != active_.falls[i]) continue;
      sum += residual + active_.rises[i];
      ++free;
    }
    solution_.intercept = free > 0 ? sum / free : (largest_gain_ + least_cost_) / 2;
  }

  const Context& context_;
  const Problem& problem_;
  const SmoOptions& options_;
  Solution& solution_;
  ActiveSet<T> active_;
  double largest_gain_ = 0, least_cost_ = 0, squared_radius_ = 0;
  std::vector<int32_t> working_;
  std::vector<uint8_t> chosen_;
  Buffer<double> scores_, candidates_, wide_;
  Buffer<T> matrix_, narrow_;
};

// The residuals of some of the problem's rows, in float64.
std::vector<double> exact_residuals(const Context& context, const PointMap& map, const Rows& rows,
                                    const Problem& problem, const Solution& solution,
                                    std::span<const int32_t> which) {
  std::vector<int32_t> support, wanted;
  std::vector<double> factors, residuals;
  for (size_t i = 0; i < problem.size(); ++i) {
    if (solution.multipliers[i] == 0) continue;
    support.push_back(problem.rows[i]);
    factors.push_back(-solution.multipliers[i]);
  }
  for (const int32_t i : which) {
    wanted.push_back(problem.rows[i]);
    residuals.push_back(problem.targets[i]);
  }
  if (support.empty()) return residuals;
  const Points<double> sources(map, rows, support), targets(map, rows, wanted);
  KernelBlock<double> block(sources);
  block.set_targets(targets, consecutive(wanted.size()));
  residuals.resize(block.padded_targets());
  block.add_rows(context, consecutive(support.size()), factors.data(), residuals.data());
  residuals.resize(which.size());
  return residuals;
}

// Runs SMO in float32 unless that is hopeless. Returns whether the result stands: whether rounding
// has left the residuals well within the tolerance, at the most sensitive points and some others.
bool solve_in_float32(const Context& context, const PointMap& map, const Rows& rows,
                      const Problem& problem, const SmoOptions& options, Solution& solution) {
  constexpr size_t kStrata = kTileTargets<double> / 2;
  const Points<float> points(map, rows, problem.rows);
  const size_t n = points.size(), stratum = ceil_div(n, kStrata);
  std::vector<int32_t> sample;
  double largest = 0, cost = 0;
  for (size_t first = 0; first < n; first += stratum) {
    sample.insert(sample.end(), 2, static_cast<int32_t>(first));
    double worst = 0;
    for (size_t i = first; i < std::min(n, first + stratum); ++i) {
      const double sensitivity = points.sensitivity(i);
      if (sensitivity > worst) sample.back() = static_cast<int32_t>(i);
      worst = std::max(worst, sensitivity);
      cost = std::max(cost, problem.bound(i));
    }
    largest = std::max(largest, worst);
  }
  const auto in_range = [](double x) { return x > 1e-12 && x < 1e12; };
  if (!in_range(largest) || !in_range(cost) || !in_range(options.tolerance)) return false;
  if (0x1p-24 * largest * cost > 10 * options.tolerance) return false;

  std::vector<double> residuals = problem.targets;
  Smo<float>(context, points, problem, options, solution, residuals).run();
  const std::vector<double> exact = exact_residuals(context, map, rows, problem, solution, sample);
  for (size_t k = 0; k < sample.size(); ++k) {
    if (!(std::abs(exact[k] - residuals[sample[k]]) < options.tolerance / 4)) return false;
  }
  return true;
}

}  // namespace

Solution solve_by_smo(const Context& context, const PointMap& map, const Rows& rows,
                      const Problem& problem, const SmoOptions& options) {
  Solution solution;
  solution.multipliers.resize(problem.size());
  if (solve_in_float32(context, map, rows, problem, options, solution)) return solution;
  std::vector<double> residuals =
      exact_residuals(context, map, rows, problem, solution, consecutive(problem.size()));
  const Points<double> points(map, rows, problem.rows);
  Smo<double>(context, points, problem, options, solution, residuals).run();
  return solution;
}

}  // namespace classica::svm
