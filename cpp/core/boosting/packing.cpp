#include "core/boosting/packing.h"

#include <algorithm>
#include <bit>
#include <cmath>

namespace classica::boosting {
namespace {

constexpr int kSumBits = 50;  // any sum converts to a double exactly
// One word keeps 14 bits of each value. That serves while the largest is not far above the mean.
constexpr double kMostSpread = 512;
constexpr int64_t kLeastRowsToCoarsen = 4096;

// The largest power of two that keeps `value` under 2^bits.
double scale_to(int bits, double value) {
  return std::ldexp(1.0, bits - 1 - std::ilogb(std::max(value, 1e-100)));
}

}  // namespace

Packing packing_for(const GradientStats& stats, const RowTraits& rows) {
  constexpr int kCountBits = Packing::kCountBits;
  Packing packing;
  packing.gradient_scale = scale_to(kSumBits, stats.gradient_sum);
  if (rows.unit_hessians) {
    const double in_word = scale_to(63 - 2 * kCountBits, stats.most_gradient);
    packing.gradient_scale = std::min(packing.gradient_scale, in_word);
  } else {
    packing.hessian_shift = static_cast<int>(std::bit_width(static_cast<uint64_t>(rows.count)));
    packing.hessian_scale =
        scale_to(std::min(kSumBits, 62 - packing.hessian_shift), stats.hessian_sum);
    packing.gradient_shift = 0;
    const double limit = kMostSpread / static_cast<double>(rows.count);
    if (rows.are_alike && rows.count >= kLeastRowsToCoarsen &&
        stats.most_gradient <= limit * stats.gradient_sum &&
        stats.most_hessian <= limit * stats.hessian_sum) {
      constexpr int kFieldBits = (64 - kCountBits) / 2, kBits = kFieldBits - kCountBits;
      packing.gradient_scale = scale_to(kBits - 1, stats.most_gradient);
      packing.hessian_scale = std::min(packing.hessian_scale, scale_to(kBits, stats.most_hessian));
      packing.gradient_shift = kCountBits + kFieldBits;
    }
  }
  // Repeats keep the scales, and so the results, of the rows that they stand for.
  if (rows.has_repeats) packing.gradient_shift = 0;
  return packing;
}

}  // namespace classica::boosting
