#pragma once

#include <cstddef>

namespace classica::linear {

struct VectorKernels {
  double (*dot)(const double* x, const double* y, size_t n);
  // out[k] = dot(x, ys[k], n), for four vectors
  void (*dot4)(const double* x, const double* const* ys, size_t n, double* out);
  // y += a * x
  void (*add_scaled)(double a, const double* x, double* y, size_t n);
  // y += sum of a[k] * xs[k], for four vectors
  void (*add_scaled4)(const double* a, const double* const* xs, double* y, size_t n);
};

}  // namespace classica::linear
