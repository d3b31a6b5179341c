#include "core/svm/kernel/fit.h"

#include <cmath>

#include "core/runtime/parallel.h"
#include "core/svm/linear/newton.h"

namespace classica::svm {
namespace {

// SMO needs a number of steps that grows with C times the columns' variance. Newton's method does
// not, but costs more for many columns.
bool suits_newton(const Context& context, const Rows& rows, std::span<const int32_t> which,
                  const KernelSvmOptions& options) {
  if (options.kernel.kind != KernelKind::kLinear) return false;
  if (rows.columns <= 256) return true;
  const std::vector<double> variance = column_stats(context, rows, which, nullptr).variance;
  const double cost = std::isinf(options.cost) ? 1 : options.cost;
  return cost * *std::max_element(variance.begin(), variance.end()) > 1e3;
}

Solution solve(const Context& context, const PointMap& map, const Rows& rows,
               const Problem& problem, const SmoOptions& options, bool by_newton) {
  if (!by_newton) return solve_by_smo(context, map, rows, problem, options);
  const ColumnStats stats = column_stats(context, rows, problem.rows, nullptr);
  const Design design(context, rows, stats, true);
  const LinearOptions linear{.tolerance = options.tolerance * 1e-4,
                             .violation = options.tolerance / 2,
                             .max_iterations = std::min<int64_t>(options.max_iterations, 5000)};
  Solution solution = solve_by_newton(design, problem, linear, {});
  for (size_t j = 0; j < rows.columns; ++j) {
    solution.intercept += solution.weights[j] * (map.center[j] - design.center(j));
  }
  return solution;
}

// `used` lists the rows of all the problems, in the order that the support vectors are to have.
Machines collect(const Rows& rows, std::span<const int32_t> used, bool by_newton,
                 std::vector<Solution>& solutions,
                 const std::vector<std::vector<int32_t>>& supports) {
  Machines machines;
  const auto append = [](auto& all, const auto& more) {
    all.insert(all.end(), more.begin(), more.end());
  };
  for (size_t m = 0; m < solutions.size(); ++m) {
    Solution& solution = solutions[m];
    if (by_newton) solution.weights.resize(rows.columns);
    append(machines.weights, solution.weights);
    append(machines.multipliers, solution.multipliers);
    append(machines.vectors, supports[m]);
    machines.starts.push_back(static_cast<int64_t>(machines.vectors.size()));
    machines.intercepts.push_back(solution.intercept);
    machines.squared_norms.push_back(solution.squared_norm);
    machines.iterations.push_back(solution.iterations);
    machines.outcomes.push_back(solution.outcome);
  }
  std::vector<int32_t> positions(rows.count, -1);
  for (const int32_t row : machines.vectors) positions[row] = 0;
  for (const int32_t row : used) {
    if (positions[row] < 0) continue;
    positions[row] = static_cast<int32_t>(machines.support.size());
    machines.support.push_back(row);
  }
  for (int32_t& vector : machines.vectors) vector = positions[vector];
  return machines;
}

// Drops the multipliers that are zero, and returns the rows of the others.
std::vector<int32_t> keep_support(const Problem& problem, Solution& solution) {
  std::vector<int32_t> support;
  std::vector<double> multipliers;
  for (size_t i = 0; i < problem.size(); ++i) {
    if (solution.multipliers[i] == 0) continue;
    support.push_back(problem.rows[i]);
    multipliers.push_back(solution.multipliers[i]);
  }
  solution.multipliers = std::move(multipliers);
  return support;
}

PointMap checked_map(const Rows& rows, const KernelSvmOptions& options) {
  const Kernel& kernel = options.kernel;
  require(options.cost > 0, "C must be positive");
  require(options.smo.tolerance > 0, "the tolerance must be positive");
  require(kernel.gamma >= 0 && kernel.degree >= 0, "gamma and degree must not be negative");
  require(kernel.kind != KernelKind::kLinear || !kernel.scale, "a linear kernel takes no scale");
  require(
      kernel.kind != KernelKind::kPrecomputed || (rows.count == rows.columns && !rows.is_sparse()),
      "a precomputed kernel must be a dense, square matrix");
  return {kernel, rows.columns, rows.is_sparse()};
}

}  // namespace

Machines fit_svc(const Context& context, const Rows& rows, const int32_t* labels, size_t n_classes,
                 const double* weights, const KernelSvmOptions& options) {
  const PointMap map = checked_map(rows, options);
  require(n_classes >= 2, "a classifier needs two classes or more");
  std::vector<std::vector<int32_t>> members(n_classes);
  for (size_t i = 0; i < rows.count; ++i) {
    require(static_cast<size_t>(labels[i]) < n_classes, "a label is out of range");
    if (!weights || weights[i] > 0) members[labels[i]].push_back(static_cast<int32_t>(i));
  }
  std::vector<std::pair<size_t, size_t>> pairs;
  std::vector<int32_t> used;
  for (size_t a = 0; a < n_classes; ++a) {
    used.insert(used.end(), members[a].begin(), members[a].end());
    for (size_t b = a + 1; b < n_classes; ++b) pairs.emplace_back(a, b);
  }
  const bool by_newton = suits_newton(context, rows, used, options);

  // Many pairs take a thread each. A few take all the threads in turn.
  const bool side_by_side = pairs.size() >= 3 * static_cast<size_t>(context.threads());
  SmoOptions smo = options.smo;
  if (side_by_side) smo.cache_bytes /= context.threads();
  std::vector<Solution> solutions(pairs.size());
  std::vector<std::vector<int32_t>> supports(pairs.size());
  const auto solve_pair = [&](size_t m, int) {
    const auto &first = members[pairs[m].first], &second = members[pairs[m].second];
    const double sign = n_classes == 2 ? -1 : 1;
    if (first.empty() || second.empty()) {
      solutions[m].intercept = sign * (!first.empty() - !second.empty());
    } else {
      Problem problem;
      problem.classifies = true;
      problem.hard_margin = std::isinf(options.cost);
      const auto cost = [&](int32_t row) {
        return problem.hard_margin ? 1 : options.cost * (weights ? weights[row] : 1);
      };
      for (const int32_t row : first) problem.add(row, sign, cost(row));
      for (const int32_t row : second) problem.add(row, -sign, cost(row));
      solutions[m] = solve(context, map, rows, problem, smo, by_newton);
      supports[m] = keep_support(problem, solutions[m]);
      require(solutions[m].outcome != Outcome::kNotSeparable,
              "C=inf asks for a hard margin, but the classes are not separable with this kernel. "
              "Set a finite C, which lets some rows cross the margin.");
    }
    context.advance();
  };
  if (side_by_side) {
    parallel_for(context, pairs.size(), solve_pair);
  } else {
    for (size_t m = 0; m < pairs.size(); ++m) solve_pair(m, 0);
  }
  return collect(rows, used, by_newton, solutions, supports);
}

Machines fit_svr(const Context& context, const Rows& rows, const double* targets,
                 const double* weights, const KernelSvmOptions& options) {
  const PointMap map = checked_map(rows, options);
  require(std::isfinite(options.cost) && options.epsilon >= 0,
          "a regression needs a finite C, and an epsilon of zero or more");
  Problem problem = weighted_problem(rows.count, targets, weights, options.cost, options.epsilon);
  // Only the intercept sees the targets' mean, and the tolerance shrinks with their unit.
  const double mean = problem.target_mean();
  for (double& target : problem.targets) target -= mean;
  SmoOptions smo = options.smo;
  smo.tolerance *= std::clamp(problem.target_scale(), 0.0, 1.0);
  smo.tolerance = std::max(smo.tolerance, 1e-13 * problem.target_scale());

  const bool by_newton = suits_newton(context, rows, problem.rows, options);
  std::vector<Solution> solutions{solve(context, map, rows, problem, smo, by_newton)};
  solutions[0].intercept += mean;
  context.advance();
  const std::vector<std::vector<int32_t>> supports{keep_support(problem, solutions[0])};
  return collect(rows, problem.rows, by_newton, solutions, supports);
}

}  // namespace classica::svm
