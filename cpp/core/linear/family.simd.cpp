#include "core/linear/family.h"

#include "core/simd/kernel.h"

namespace classica::linear {
namespace {

using Doubles = simd::Batch<double>;

// A family at some rows, each of weight 1.
struct Point {
  Doubles mean;
  Doubles residual;  // y - mean
  Doubles slope;     // d mean / d eta
  Doubles gain;      // slope / variance, which is 1 for a canonical link
  Doubles deviance;
};

[[gnu::noinline]] Doubles exp_of(Doubles x) { return xsimd::exp(x); }
[[gnu::noinline]] Doubles log_of(Doubles x) { return xsimd::log(x); }

Doubles x_log_x(Doubles x) { return x * log_of(xsimd::select(x > 0.0, x, Doubles(1.0))); }

// Both tails come from exp(-|eta|), so neither loses digits.
Point logistic(Doubles y, Doubles eta) {
  const Doubles odds = exp_of(-xsimd::abs(eta)), total = 1.0 + odds;
  const Doubles likely = 1.0 / total, unlikely = odds * likely;
  const auto positive = eta > 0.0;
  const Doubles miss = xsimd::select(positive, y - 1.0, y);
  const Doubles log_total = log_of(total) + (odds - (total - 1.0)) * likely;  // log1p(odds)
  Doubles loss = log_total - miss * eta;
  if (xsimd::any(y * (1.0 - y) > 0.0)) loss += x_log_x(y) + x_log_x(1.0 - y);
  return {xsimd::select(positive, likely, unlikely),
          miss + xsimd::select(positive, unlikely, -unlikely), likely * unlikely, 1.0, 2.0 * loss};
}

Point point_of(const Family& family, Doubles y, Doubles eta) {
  if (family.distribution == Distribution::kBinomial) return logistic(y, eta);
  return {eta, y - eta, 1.0, 1.0, (y - eta) * (y - eta)};
}

void work(const Family& family, const double* y, const double* eta, const double* prior, size_t n,
          double* score, double* weights, double* deviance, double* pearson) {
  Doubles deviances(0.0), squares(0.0);
  for (size_t i = 0; i < n; i += Doubles::size) {
    const Doubles weight = Doubles::load_unaligned(prior + i);
    // An absent row adds zero, even if its terms overflow.
    const auto weighted = [&](Doubles x) {
      return xsimd::select(weight > 0.0, weight * x, weight);
    };
    const Point at =
        point_of(family, Doubles::load_unaligned(y + i), Doubles::load_unaligned(eta + i));
    const Doubles pull = weighted(at.residual * at.gain);
    pull.store_unaligned(score + i);
    weighted(at.slope * at.gain).store_unaligned(weights + i);
    deviances += weighted(at.deviance);
    squares += xsimd::select(pull != 0.0, pull * at.residual / at.slope, Doubles(0.0));
  }
  *deviance += xsimd::reduce_add(deviances);
  *pearson += xsimd::reduce_add(squares);
}

void softmax(const double* y, double* eta, const double* prior, size_t n, size_t classes,
             size_t stride, double* score, double* deviance) {
  Doubles losses(0.0);
  for (size_t i = 0; i < n; i += Doubles::size) {
    const auto at = [&](size_t k) { return Doubles::load_unaligned(eta + k * stride + i); };
    const Doubles label = Doubles::load_unaligned(y + i);
    const Doubles weight = Doubles::load_unaligned(prior + i);
    Doubles top = at(0), total(0.0), own(0.0), others(0.0);
    for (size_t k = 1; k < classes; ++k) top = xsimd::max(top, at(k));
    for (size_t k = 0; k < classes; ++k) {
      const auto is_own = label == static_cast<double>(k);
      const Doubles odds = exp_of(at(k) - top);
      own = xsimd::select(is_own, at(k) - top, own);
      others += xsimd::select(is_own, Doubles(0.0), odds);
      total += odds;
      odds.store_unaligned(eta + k * stride + i);
    }
    const Doubles scale = 1.0 / total;
    for (size_t k = 0; k < classes; ++k) {
      const Doubles residual = xsimd::select(label == static_cast<double>(k), others, -at(k));
      (weight * scale * residual).store_unaligned(score + k * stride + i);
      (scale * at(k)).store_unaligned(eta + k * stride + i);
    }
    losses += weight * (log_of(total) - own);
  }
  *deviance += 2 * xsimd::reduce_add(losses);
}

void fill_points(const Family& family, const double* y, const double* eta, size_t n, double* out) {
  for (size_t i = 0; i < n; i += Doubles::size) {
    const Point at =
        point_of(family, Doubles::load_unaligned(y + i), Doubles::load_unaligned(eta + i));
    at.mean.store_unaligned(out + i);
    at.slope.store_unaligned(out + n + i);
    (at.slope / at.gain).store_unaligned(out + 2 * n + i);
    at.deviance.store_unaligned(out + 3 * n + i);
  }
}

}  // namespace
}  // namespace classica::linear

using namespace classica::linear;
CLASSICA_KERNELS(FamilyKernels, work, softmax, fill_points)
