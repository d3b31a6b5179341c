#pragma once

#include <cstdint>
#include <vector>

#include "core/runtime/context.h"
#include "core/svm/linear/options.h"
#include "core/svm/problem.h"
#include "core/svm/rows.h"

namespace classica::svm {

enum class LinearSolver { kAuto, kPrimal, kDual };

struct LinearSvmOptions {
  LinearOptions objective;
  double cost = 1;     // C
  double epsilon = 0;  // regression only
  bool fit_intercept = true;
  // Dual descent hands over to Newton's method if it is slow.
  LinearSolver solver = LinearSolver::kAuto;
  uint64_t seed = 0;
};

// One model for a regression, or for two classes, where it scores the second. Else one for each
// class against the rest.
struct LinearModels {
  std::vector<double> weights;  // models by columns
  std::vector<double> intercepts;
  std::vector<int64_t> iterations;
  std::vector<Outcome> outcomes;
};

// `weights` may be null. The context advances by one for each model.
LinearModels fit_linear_svc(const Context& context, const Rows& rows, const int32_t* labels,
                            size_t n_classes, const double* weights,
                            const LinearSvmOptions& options);

LinearModels fit_linear_svr(const Context& context, const Rows& rows, const double* targets,
                            const double* weights, const LinearSvmOptions& options);

}  // namespace classica::svm
