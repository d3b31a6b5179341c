#include "core/linear/vectors.h"

#include "core/simd/kernel.h"

namespace classica::linear {
namespace {

using Doubles = simd::Batch<double>;
constexpr size_t kLanes = Doubles::size;

Doubles at(const double* values) { return Doubles::load_unaligned(values); }

double dot(const double* x, const double* y, size_t n) {
  Doubles sums[4] = {0.0, 0.0, 0.0, 0.0};
  size_t i = 0;
  while (i + 4 * kLanes <= n) {
    for (size_t k = 0; k < 4; ++k, i += kLanes) sums[k] = xsimd::fma(at(x + i), at(y + i), sums[k]);
  }
  for (; i + kLanes <= n; i += kLanes) sums[0] = xsimd::fma(at(x + i), at(y + i), sums[0]);
  double total = xsimd::reduce_add((sums[0] + sums[1]) + (sums[2] + sums[3]));
  for (; i < n; ++i) total += x[i] * y[i];
  return total;
}

void dot4(const double* x, const double* const* ys, size_t n, double* out) {
  Doubles sums[4] = {0.0, 0.0, 0.0, 0.0};
  size_t i = 0;
  for (; i + kLanes <= n; i += kLanes) {
    for (size_t k = 0; k < 4; ++k) sums[k] = xsimd::fma(at(x + i), at(ys[k] + i), sums[k]);
  }
  double totals[4];
  for (size_t k = 0; k < 4; ++k) totals[k] = xsimd::reduce_add(sums[k]);
  for (; i < n; ++i) {
    for (size_t k = 0; k < 4; ++k) totals[k] += x[i] * ys[k][i];
  }
  for (size_t k = 0; k < 4; ++k) out[k] = totals[k];
}

void add_scaled(double a, const double* x, double* y, size_t n) {
  size_t i = 0;
  for (; i + kLanes <= n; i += kLanes) {
    xsimd::fma(Doubles(a), at(x + i), at(y + i)).store_unaligned(y + i);
  }
  for (; i < n; ++i) y[i] += a * x[i];
}

void add_scaled4(const double* a, const double* const* xs, double* y, size_t n) {
  const Doubles factors[4] = {a[0], a[1], a[2], a[3]};
  const double* const rows[4] = {xs[0], xs[1], xs[2], xs[3]};
  size_t i = 0;
  for (; i + kLanes <= n; i += kLanes) {
    Doubles sum = at(y + i);
    for (size_t k = 0; k < 4; ++k) sum = xsimd::fma(factors[k], at(rows[k] + i), sum);
    sum.store_unaligned(y + i);
  }
  for (; i < n; ++i) {
    for (size_t k = 0; k < 4; ++k) y[i] += a[k] * rows[k][i];
  }
}

}  // namespace
}  // namespace classica::linear

using namespace classica::linear;
CLASSICA_KERNELS(VectorKernels, dot, dot4, add_scaled, add_scaled4)
