#include "core/boosting/splitter.h"

#include "core/simd/kernel.h"

namespace classica::boosting {
namespace {

using Real = simd::Batch<double>;
using Word = simd::Batch<int64_t>;

// For integers below 2^51.
inline Real to_real(Word x) {
#if CLASSICA_AVX512
  return xsimd::to_float(x);
#else
  const Real bias(0x1.8p52);
  return xsimd::bitwise_cast<double>(x + xsimd::bitwise_cast<int64_t>(bias)) - bias;
#endif
}

template <bool kConstrained>
double score(const Cuts cuts, const SplitRules rules, double* scores) {
  alignas(64) static constexpr double kLanes[] = {0, 1, 2, 3, 4, 5, 6, 7};
  const Real gradient(static_cast<double>(cuts.total.gradient));
  const Real hessian(static_cast<double>(cuts.total.mass >> rules.hessian_shift));
  const Real least(static_cast<double>(rules.min_rows));
  const Real most(static_cast<double>((cuts.total.mass & rules.count_mask) - rules.min_rows));
  Real best(-HUGE_VAL), remaining = static_cast<double>(cuts.size) - Real::load_aligned(kLanes);
  for (size_t i = 0; i < cuts.size; i += Real::size, remaining -= Real::size) {
    const Word mass = Word::load_unaligned(cuts.masses + i) + cuts.also_left.mass;
    const Real count = to_real(mass & rules.count_mask);
    const Real bare = to_real(
        xsimd::bitwise_cast<int64_t>(xsimd::bitwise_cast<uint64_t>(mass) >> rules.hessian_shift));
    const Real left_h = bare + rules.l2, right_h = (hessian - bare) + rules.l2;
    const Real left_g = to_real(Word::load_unaligned(cuts.gradients + i) + cuts.also_left.gradient);
    const Real right_g = gradient - left_g;
    auto valid = (count >= least) & (count <= most) & (remaining > 0);
    Real score;
    if constexpr (kConstrained) {
      const Real low(cuts.bounds.low), high(cuts.bounds.high);
      const Real left = xsimd::clip(-left_g / left_h, low, high);
      const Real right = xsimd::clip(-right_g / right_h, low, high);
      score = -(left * (2.0 * left_g + left_h * left) + right * (2.0 * right_g + right_h * right));
      valid = valid & ((right - left) * static_cast<double>(cuts.direction) >= 0);
    } else {
      score = (left_g * left_g * right_h + right_g * right_g * left_h) / (left_h * right_h);
    }
    score = xsimd::select(valid, score, Real(-HUGE_VAL));
    score.store_aligned(scores + i);
    best = xsimd::max(best, score);
  }
  return xsimd::reduce_max(best);
}

double score_cuts(const Cuts& cuts, const SplitRules& rules, double* scores) {
  const bool is_free =
      cuts.direction == 0 && cuts.bounds.low == -HUGE_VAL && cuts.bounds.high == HUGE_VAL;
  return is_free ? score<false>(cuts, rules, scores) : score<true>(cuts, rules, scores);
}

}  // namespace
}  // namespace classica::boosting

CLASSICA_KERNELS(classica::boosting::SplitKernels, .score_cuts = classica::boosting::score_cuts)
