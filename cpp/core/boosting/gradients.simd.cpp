#include "core/boosting/gradients.h"

#include "core/simd/kernel.h"

namespace classica::boosting {
namespace {

using Real = simd::Batch<double>;
using Word = simd::Batch<int64_t>;

// Adding this rounds a number below 2^51, and leaves the integer in the low bits.
constexpr double kRounder = 0x1.8p52;

inline Real rounded(Real x) { return (x + kRounder) - kRounder; }
inline Word as_word(Real x) {
  return xsimd::bitwise_cast<int64_t>(x + kRounder) - xsimd::bitwise_cast<int64_t>(Real(kRounder));
}

// To eight digits, and with no fused operation, so that every instruction set grows the same trees.
inline Real rough_exp(Real x) {
  const Real power = xsimd::clip(x, Real(-200), Real(200)) * 1.4426950408889634;
  const Real shifted = power + kRounder;
  const Real r = (power - (shifted - kRounder)) * 0.6931471805599453, r2 = r * r;
  const Real low = (1.0 + r) + r2 * (1.0 / 2 + r * (1.0 / 6));
  const Real high = (1.0 / 24 + r * (1.0 / 120)) + r2 * (1.0 / 720 + r * (1.0 / 5040));
  const Word bits = xsimd::bitwise_cast<int64_t>(low + r2 * r2 * high);
  return xsimd::bitwise_cast<double>(bits + (xsimd::bitwise_cast<int64_t>(shifted) << 52));
}

// A row's loss is `loss` + log(`growth`), where growth is from 1 to 2: one log serves many rows.
struct Slope {
  Real loss, gradient, hessian = Real(1), growth = Real(1);
};

template <bool kPlain, class SlopeAt>
inline void add_rows(const GradientRows rows, const Packing packing, size_t begin, size_t end,
                     const SlopeAt& slope_at, GradientStats& stats) {
  alignas(64) static constexpr double kLanes[] = {0, 1, 2, 3, 4, 5, 6, 7};
  Real loss(0), growth(1), gradient_sum(0), squares(0), hessian_sum(0), most_g(0), most_h(0);
  Real least_h(stats.least_hessian);
  for (size_t i = begin; i < end; i += Real::size) {
    Slope s =
        slope_at(Real::load_aligned(rows.targets + i), Real::load_aligned(rows.scores + i), i);
    Real repeats(1);
    if constexpr (kPlain) {
      loss += s.loss;
      growth *= s.growth;
      least_h = xsimd::min(least_h, s.hessian);
    } else {
      const auto live = Real::load_aligned(kLanes) < Real(static_cast<double>(end - i));
      const Real factor = xsimd::select(
          live, rows.factors ? Real::load_aligned(rows.factors + i) : Real(1), Real(0));
      if (rows.repeats) repeats = Real::load_aligned(rows.repeats + i);
      if (rows.loss == Loss::kBinary) s.loss += xsimd::log(s.growth);
      loss += s.loss * factor * repeats;
      s.gradient *= factor;
      s.hessian *= factor;
      least_h = xsimd::select(live, xsimd::min(least_h, s.hessian), least_h);
    }
    const auto repeated = [&](Real x) { return kPlain ? x : x * repeats; };
    const Real size = xsimd::abs(s.gradient);
    gradient_sum += repeated(size);
    squares += repeated(size * size);
    hessian_sum += repeated(s.hessian);
    most_g = xsimd::max(most_g, size);
    most_h = xsimd::max(most_h, s.hessian);

    const auto integer = [&](Real x) { return as_word(kPlain ? x : rounded(x) * repeats); };
    const Word gradient = integer(s.gradient * packing.gradient_scale);
    Word mass = kPlain ? Word(1) : as_word(repeats);
    if (packing.hessian_shift > 0) {
      mass += integer(xsimd::max(s.hessian * packing.hessian_scale, Real(1)))
              << (packing.gradient_shift > 0 ? Packing::kCountBits : packing.hessian_shift);
    }
    if (packing.gradient_shift > 0) {
      ((gradient << packing.gradient_shift) + mass).store_aligned(rows.words + i);
    } else {
      gradient.store_aligned(rows.words + i);
      mass.store_aligned(rows.second_words + i);
    }
  }
  if (kPlain && rows.loss == Loss::kBinary) loss += xsimd::log(growth);
  stats.loss += xsimd::reduce_add(loss);
  stats.gradient_sum += xsimd::reduce_add(gradient_sum);
  stats.gradient_squares += xsimd::reduce_add(squares);
  stats.hessian_sum += xsimd::reduce_add(hessian_sum);
  stats.most_gradient = xsimd::reduce_max(xsimd::max(most_g, Real(stats.most_gradient)));
  stats.least_hessian = xsimd::reduce_min(least_h);
  stats.most_hessian = xsimd::reduce_max(xsimd::max(most_h, Real(stats.most_hessian)));
}

GradientStats derive(const GradientRows& rows, const Packing& packing) {
  const auto run = [&](const auto& slope_at) {
    GradientStats stats;
    const size_t n_plain = rows.repeats || rows.factors ? 0 : rows.size - rows.size % Real::size;
    if (n_plain > 0) add_rows<true>(rows, packing, 0, n_plain, slope_at, stats);
    if (n_plain < rows.size) add_rows<false>(rows, packing, n_plain, rows.size, slope_at, stats);
    return stats;
  };
  const double a = rows.parameter, b = rows.reported_parameter;
  switch (rows.loss) {
    case Loss::kSquared:
      return run(
          [](Real y, Real score, size_t) { return Slope{(score - y) * (score - y), score - y}; });
    case Loss::kAbsolute:
    case Loss::kQuantile:
      return run([a](Real y, Real score, size_t) {
        const Real below = xsimd::select(score < y, Real(-a), Real(0));
        const Real gradient = xsimd::select(score > y, Real(1 - a), below);
        return Slope{gradient * (score - y), gradient};
      });
    case Loss::kHuber:
      return run([a, b](Real y, Real score, size_t) {
        const Real size = xsimd::abs(score - y), inner = xsimd::min(size, Real(b));
        return Slope{inner * (size - inner * 0.5), xsimd::clip(score - y, Real(-a), Real(a))};
      });
    case Loss::kTweedie:
      // The Hessian is the expected one, which does not vanish where the target is small.
      return run([a](Real y, Real score, size_t) {
        const Real hessian = a == 2 ? Real(1) : rough_exp(score * (2 - a));
        const Real pull = a == 1 ? y : y * rough_exp(score * (1 - a));
        const Real loss = (a == 2 ? score : hessian * (1 / (2 - a))) -
                          (a == 1 ? y * score : pull * (1 / (1 - a)));
        return Slope{loss, hessian - pull, hessian};
      });
    case Loss::kBinary:
      return run([](Real y, Real score, size_t) {
        const Real sign = 1.0 - (y + y), error = sign * score;  // positive on the wrong side
        const Real odds = rough_exp(-xsimd::abs(score));
        const Real likelier = 1.0 / (1.0 + odds), rarer = odds * likelier;
        return Slope{xsimd::max(error, Real(0)), sign * xsimd::select(error > 0, likelier, rarer),
                     likelier * rarer, 1.0 + odds};
      });
    case Loss::kMulticlass:
      return run([a, b, totals = rows.log_totals](Real y, Real score, size_t i) {
        const Real surprise = Real::load_aligned(totals + i) - score;
        const Real p = xsimd::min(rough_exp(-surprise), Real(1));
        return Slope{xsimd::select(y == a, surprise, Real(0)), xsimd::select(y == a, p - 1.0, p),
                     p * (1.0 - p) * b};
      });
  }
  return {};
}

// Of a number from 1 up, as rough_exp.
inline Real rough_log(Real x) {
  const Word bits = xsimd::bitwise_cast<int64_t>(x);
  const Word exponent = (bits - xsimd::bitwise_cast<int64_t>(Real(0.7071067811865476))) >> 52;
  const Real fraction = xsimd::bitwise_cast<double>(bits - (exponent << 52));
  const Real t = (fraction - 1.0) / (fraction + 1.0), t2 = t * t;
  const Real series = 2.0 + t2 * (2.0 / 3 + t2 * (2.0 / 5 + t2 * (2.0 / 7 + t2 * (2.0 / 9))));
  const Word biased = exponent + xsimd::bitwise_cast<int64_t>(Real(kRounder));
  return (xsimd::bitwise_cast<double>(biased) - kRounder) * 0.6931471805599453 + t * series;
}

void log_totals(const double* scores, size_t stride, size_t n_classes, size_t n, double* out) {
  for (size_t i = 0; i < n; i += Real::size) {
    const auto score = [&](size_t k) { return Real::load_aligned(scores + k * stride + i); };
    Real most = score(0), total(0);
    for (size_t k = 1; k < n_classes; ++k) most = xsimd::max(most, score(k));
    for (size_t k = 0; k < n_classes; ++k) total += rough_exp(score(k) - most);
    (most + rough_log(total)).store_aligned(out + i);
  }
}

}  // namespace
}  // namespace classica::boosting

CLASSICA_KERNELS(classica::boosting::GradientKernels, .derive = classica::boosting::derive,
                 .log_totals = classica::boosting::log_totals)
