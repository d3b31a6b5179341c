#include "core/svm/linear/fit.h"

#include <cmath>
#include <optional>

#include "core/runtime/parallel.h"
#include "core/svm/linear/dual_descent.h"
#include "core/svm/linear/newton.h"
#include "core/svm/linear/quadratic.h"
#include "core/svm/optimality.h"

namespace classica::svm {
namespace {

bool starts_in_dual(const Design& design, size_t n_rows, const LinearSvmOptions& options) {
  if (options.solver != LinearSolver::kAuto) return options.solver == LinearSolver::kDual;
  return !options.objective.l1_penalty &&
         (!Quadratic::is_direct(design, n_rows) || design.columns() > n_rows);
}

// `base` has the rows and costs of every model; problem_of(m) adds model m's targets.
LinearModels fit_models(const Context& context, const Rows& rows, const Problem& base,
                        size_t n_models, const LinearSvmOptions& options,
                        const std::function<Problem(size_t)>& problem_of) {
  const LinearOptions& objective = options.objective;
  require(options.cost > 0 && std::isfinite(options.cost), "C must be positive and finite");
  require(!objective.l1_penalty || (objective.squared && options.solver != LinearSolver::kDual),
          "the L1 penalty needs a squared loss and the primal solver");
  const ColumnStats stats = column_stats(context, rows, base.rows, nullptr);
  const Design design(context, rows, stats, options.fit_intercept);
  std::optional<RowNorms> norms;
  if (starts_in_dual(design, base.size(), options)) norms.emplace(design, base.rows);

  const size_t d = rows.columns;
  LinearModels models{std::vector<double>(n_models * d), std::vector<double>(n_models),
                      std::vector<int64_t>(n_models), std::vector<Outcome>(n_models)};
  const auto fit_model = [&](size_t m, int) {
    const Problem problem = problem_of(m);
    Solution solution;
    solution.outcome = Outcome::kIterationLimit;
    if (!problem.classifies || std::count(problem.targets.begin(), problem.targets.end(), 1)) {
      LinearOptions first = objective;
      first.max_iterations -= first.max_iterations / 2;
      if (norms) {
        solution = solve_by_dual_descent(design, *norms, problem, first, options.seed + m);
      }
      if (solution.outcome != Outcome::kConverged) {
        solution = solve_by_newton(design, problem, objective, std::move(solution));
      }
    } else {
      // A class without weight must never win.
      solution = {.multipliers = {}, .weights = std::vector<double>(d), .intercept = -kBlocked};
    }
    for (size_t j = 0; j < d; ++j) {
      models.weights[m * d + j] = solution.weights[j];
      solution.intercept -= solution.weights[j] * design.center(j);
    }
    models.intercepts[m] = solution.intercept;
    models.iterations[m] = solution.iterations;
    models.outcomes[m] = solution.outcome;
    context.advance();
  };
  // Dual descent has one thread. Newton's method has all, unless there are models enough for each.
  if (norms || n_models >= 2 * static_cast<size_t>(context.threads())) {
    parallel_for(context, n_models, fit_model);
  } else {
    for (size_t m = 0; m < n_models; ++m) fit_model(m, 0);
  }
  return models;
}

}  // namespace

LinearModels fit_linear_svc(const Context& context, const Rows& rows, const int32_t* labels,
                            size_t n_classes, const double* weights,
                            const LinearSvmOptions& options) {
  require(n_classes >= 2, "a classifier needs two classes or more");
  Problem base = weighted_problem(rows.count, nullptr, weights, options.cost, 0);
  base.classifies = true;
  return fit_models(context, rows, base, n_classes == 2 ? 1 : n_classes, options, [&](size_t m) {
    const auto positive = static_cast<int32_t>(n_classes == 2 ? 1 : m);
    Problem problem = base;
    for (size_t i = 0; i < base.size(); ++i) {
      problem.targets[i] = 2.0 * (labels[base.rows[i]] == positive) - 1;
    }
    return problem;
  });
}

LinearModels fit_linear_svr(const Context& context, const Rows& rows, const double* targets,
                            const double* weights, const LinearSvmOptions& options) {
  require(options.epsilon >= 0, "epsilon must not be negative");
  const Problem problem =
      weighted_problem(rows.count, targets, weights, options.cost, options.epsilon);
  return fit_models(context, rows, problem, 1, options, [&](size_t) { return Problem(problem); });
}

}  // namespace classica::svm
