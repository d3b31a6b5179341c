#include "core/linear/family.h"

#include <cmath>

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
  Doubles surprise = 0.0;  // (Fisher's information - the one in use) / gain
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

// log(1 + x), given also as `sum`.
Doubles log_one_plus(Doubles x, Doubles sum) {
  return log_of(sum) + xsimd::select(sum > 0.5, (x - (sum - 1.0)) / sum, Doubles(0.0));
}

Doubles only_where(Doubles::batch_bool_type valid, Doubles x) {
  return xsimd::select(valid, x, Doubles(NAN));
}

// The inverse of a link.
struct Mean {
  Doubles value;
  Doubles rest;   // 1 - value, with all its digits for the links of probabilities
  Doubles slope;  // d value / d eta
  Doubles bend;   // d log(slope) / d eta
};

// Beyond the limits on eta, a tail probability would underflow.
[[gnu::noinline]] Mean probit(Doubles eta) {
  eta = xsimd::select(xsimd::abs(eta) > 36.0, xsimd::copysign(Doubles(36.0), eta), eta);
  alignas(64) double lanes[Doubles::size];
  (xsimd::abs(eta) * 0.70710678118654752).store_aligned(lanes);
  for (double& x : lanes) x = erfc(x) / 2;
  const Doubles tail = Doubles::load_aligned(lanes);
  return {xsimd::select(eta > 0.0, 1.0 - tail, tail), xsimd::select(eta > 0.0, tail, 1.0 - tail),
          0.39894228040143268 * exp_of(-0.5 * eta * eta), -eta};
}

[[gnu::noinline]] Mean cloglog(Doubles eta) {
  const Doubles rate = exp_of(xsimd::select(eta > 6.5, Doubles(6.5), eta)) + 1e-300;
  const Doubles rest = exp_of(-rate);
  const Doubles series = rate * (1.0 - rate / 2.0 * (1.0 - rate / 3.0 * (1.0 - rate / 4.0)));
  return {xsimd::select(rate < 1e-3, series, 1.0 - rest), rest, rate * rest, 1.0 - rate};
}

Mean mean_of(Link link, Doubles eta) {
  const auto plain = [](Doubles value, Doubles slope, Doubles bend) {
    return Mean{value, 1.0 - value, slope, bend};
  };
  switch (link) {
    case Link::kLog: {
      const Doubles value = exp_of(eta) + 1e-300;
      return plain(value, value, 1.0);
    }
    case Link::kProbit:
      return probit(eta);
    case Link::kCloglog:
      return cloglog(eta);
    case Link::kInverse:
      return plain(1.0 / eta, -1.0 / (eta * eta), -2.0 / eta);
    case Link::kInverseSquared: {
      const Doubles value = 1.0 / xsimd::sqrt(eta);
      return plain(value, -0.5 * value / eta, -1.5 / eta);
    }
    case Link::kSqrt:
      return plain(only_where(eta > 0.0, eta * eta), 2.0 * eta, 1.0 / eta);
    default:
      return plain(eta, 1.0, 0.0);
  }
}

// A distribution about its mean.
struct Spread {
  Doubles variance;
  Doubles growth;  // d variance / d mean
  Doubles deviance;
};

// y log(y / mean), which is 0 where y is.
Doubles y_log_ratio(Doubles y, Doubles mean) {
  return y * log_of(xsimd::select(y > 0.0, y / mean, Doubles(1.0)));
}

// In this form, as in the negative binomial's, the rounding error shrinks with the residual.
Doubles poisson_deviance(Doubles y, Doubles mean) {
  const Doubles ratio = y / mean;
  return 2.0 * mean * (x_log_x(ratio) - (ratio - 1.0));
}

[[gnu::noinline]] Spread tweedie(double power, Doubles y, Doubles mean, Doubles log_mean) {
  const double one = 1 - power, two = 2 - power;
  const Doubles lower = exp_of(one * log_mean);
  const Doubles own = exp_of(two * log_of(xsimd::select(y > 0.0, y, Doubles(1.0))));
  const Doubles half = xsimd::select(y > 0.0, own, y) * (1 / (one * two)) +
                       lower * (mean * (1 / two) - y * (1 / one));
  return {mean / lower, power / lower, 2.0 * half};
}

Spread spread_of(const Family& family, Doubles y, Doubles eta, const Mean& at) {
  const Doubles mean = at.value, residual = y - mean;
  switch (family.distribution) {
    case Distribution::kBinomial:
      return {mean * at.rest, at.rest - mean,
              2.0 * (y_log_ratio(y, mean) + y_log_ratio(1.0 - y, at.rest))};
    case Distribution::kPoisson:
      return {mean, 1.0, poisson_deviance(y, mean)};
    case Distribution::kNegativeBinomial: {
      const double shape = family.parameter;
      const Doubles scale = 1.0 / (mean + shape), excess = mean * (1 / shape);
      const Doubles part = 1.0 / (mean * (y + shape));
      const Doubles ratio = xsimd::select(y > 0.0, y * (mean + shape) * part, Doubles(1.0));
      const Doubles half = y * log_one_plus(shape * residual * part, ratio) -
                           shape * log_one_plus(residual * scale, (y + shape) * scale);
      return {mean + mean * excess, 1.0 + 2.0 * excess, 2.0 * half};
    }
    case Distribution::kGamma: {
      const Doubles ratio = y / mean;
      return {mean * mean, 2.0 * mean, 2.0 * (ratio - 1.0 - log_of(ratio))};
    }
    case Distribution::kInverseGaussian:
      return {mean * mean * mean, 3.0 * mean * mean, residual * residual / (y * mean * mean)};
    case Distribution::kTweedie:
      return tweedie(family.parameter, y, mean, family.link == Link::kLog ? eta : log_of(mean));
    default:
      return {1.0, 0.0, residual * residual};
  }
}

[[gnu::noinline]] Point any_point(const Family& family, Doubles y, Doubles eta) {
  const Mean mean = mean_of(family.link, eta);
  const Spread spread = spread_of(family, y, eta, mean);
  const bool binomial = family.distribution == Distribution::kBinomial;
  const Doubles residual = binomial ? y * mean.rest - (1.0 - y) * mean.value : y - mean.value;
  const Doubles gain = mean.slope / spread.variance;
  const Doubles deviance =
      family.distribution == Distribution::kGaussian
          ? spread.deviance
          : only_where(mean.value > 0.0 && spread.variance > 0.0, spread.deviance);
  const Doubles surprise = family.observed ? residual * (mean.bend - spread.growth * gain) : 0.0;
  return {mean.value, residual, mean.slope, gain, deviance, surprise};
}

// The commonest GLM, without the general case's branches and divisions.
Point poisson_log(Doubles y, Doubles eta) {
  const Doubles mean = exp_of(eta) + 1e-300;
  return {mean, y - mean, mean, 1.0, poisson_deviance(y, mean)};
}

Point point_of(const Family& family, Doubles y, Doubles eta) {
  if (family.link == Link::kLogit) return logistic(y, eta);
  if (family.link == Link::kIdentity && family.distribution == Distribution::kGaussian) {
    return {eta, y - eta, 1.0, 1.0, (y - eta) * (y - eta)};
  }
  if (family.link == Link::kLog && family.distribution == Distribution::kPoisson) {
    return poisson_log(y, eta);
  }
  return any_point(family, y, eta);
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
    weighted((at.slope - at.surprise) * at.gain).store_unaligned(weights + i);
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
    ((at.slope - at.surprise) * at.gain).store_unaligned(out + 4 * n + i);
  }
}

}  // namespace
}  // namespace classica::linear

using namespace classica::linear;
CLASSICA_KERNELS(FamilyKernels, work, softmax, fill_points)
