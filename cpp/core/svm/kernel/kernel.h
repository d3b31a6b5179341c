#pragma once

namespace classica::svm {

enum class KernelKind { kLinear, kRbf, kPolynomial, kSigmoid, kPrecomputed };

// A kernel on the points (x - center) / scale. The caller owns the two arrays; either may be null.
struct Kernel {
  KernelKind kind = KernelKind::kRbf;
  double gamma = 1;
  double coef0 = 0;
  int degree = 3;
  // The RBF kernel doesn't depend on the centre, but is more exact near it. For that kernel and the
  // linear one, sparse rows gain an entry in each column whose centre is not zero.
  const double* center = nullptr;
  const double* scale = nullptr;
};

}  // namespace classica::svm
