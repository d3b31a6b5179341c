#include "core/boosting/probabilities.h"

#include "core/simd/lanes.h"

namespace classica::boosting {
namespace {

using Real = simd::Batch<double>;

void logistic(const double* logits, size_t n, double* pairs) {
  for (size_t i = 0; i < n; i += Real::size) {
    const Real logit = simd::load_first(logits + i, n - i), odds = xsimd::exp(-xsimd::abs(logit));
    const Real likelier = 1.0 / (1.0 + odds), rarer = odds * likelier;
    const Real first = xsimd::select(logit > 0, rarer, likelier);
    const Real second = xsimd::select(logit > 0, likelier, rarer);
    const size_t n_left = 2 * (n - i);
    simd::store_first(xsimd::zip_lo(first, second), pairs + 2 * i, n_left);
    if (n_left <= Real::size) break;
    simd::store_first(xsimd::zip_hi(first, second), pairs + 2 * i + Real::size,
                      n_left - Real::size);
  }
}

void exponentiate(double* values, size_t n) {
  for (size_t i = 0; i < n; i += Real::size) {
    simd::store_first(xsimd::exp(simd::load_first(values + i, n - i)), values + i, n - i);
  }
}

}  // namespace
}  // namespace classica::boosting

CLASSICA_KERNELS(classica::boosting::ProbabilityKernels, .logistic = classica::boosting::logistic,
                 .exponentiate = classica::boosting::exponentiate)
