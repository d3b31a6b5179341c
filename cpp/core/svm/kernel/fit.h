#pragma once

#include <cstdint>
#include <vector>

#include "core/svm/kernel/smo.h"

namespace classica::svm {

struct KernelSvmOptions {
  Kernel kernel;
  double cost = 1;     // C; infinite for a hard margin
  double epsilon = 0;  // regression only
  SmoOptions smo;
};

// One machine for a regression; else one for each pair of classes, in the order (0, 1), (0, 2),
// ..., (1, 2), ..., whose score is positive for the first of the pair, or with two classes the
// second.
struct Machines {
  std::vector<int32_t> support;  // the rows of the support vectors, by class and then in order

  // A CSR matrix of the signed multipliers: machines by support vectors.
  std::vector<double> multipliers;
  std::vector<int32_t> vectors;
  std::vector<int64_t> starts{0};
  SparseView<double> multiplier_matrix() const {
    return {multipliers.data(), vectors.data(), starts.data(), intercepts.size(), support.size()};
  }

  std::vector<double> intercepts, squared_norms;
  std::vector<int64_t> iterations;
  std::vector<Outcome> outcomes;

  // For a linear kernel solved by Newton's method: machines by columns. They apply to x - center,
  // and are more exact than the sum over the support vectors. Otherwise empty.
  std::vector<double> weights;
};

// `weights` may be null. `labels` are below n_classes. A linear kernel must have no scale.
// The context advances by one for each machine. To predict, see predict.h.
Machines fit_svc(const Context& context, const Rows& rows, const int32_t* labels, size_t n_classes,
                 const double* weights, const KernelSvmOptions& options);

Machines fit_svr(const Context& context, const Rows& rows, const double* targets,
                 const double* weights, const KernelSvmOptions& options);

}  // namespace classica::svm
