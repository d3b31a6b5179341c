#include "core/tree/thresholds.h"

#include <algorithm>
#include <bit>

#include "core/simd/dispatch.h"

namespace classica::tree {

Thresholds::Thresholds(std::span<const double> ascending)
    : depth(static_cast<int>(std::bit_width(ascending.size()))) {
  std::ranges::fill(nodes, HUGE_VAL);
  for (size_t rank = 1; rank <= ascending.size(); ++rank) {
    nodes[(rank | size_t{1} << depth) >> (std::countr_zero(rank) + 1)] = ascending[rank - 1];
  }
}

bool Thresholds::count_below(const double* values, size_t n, uint8_t missing, uint8_t* out) const {
  return simd::kernels<ThresholdKernels>().count_below(*this, values, n, missing, out);
}

}  // namespace classica::tree
