#include "core/tree/thresholds.h"

#include "core/simd/kernel.h"

namespace classica::tree {
namespace {

#if CLASSICA_AVX512

// Looks up one level of the search tree by permutes, which are much faster than a gather.
template <int kSize>
inline __m512d look_up(const double* level, __m512i place) {
  if constexpr (kSize <= 16) {
    return _mm512_permutex2var_pd(_mm512_load_pd(level), place, _mm512_load_pd(level + 8));
  } else {
    return _mm512_mask_blend_pd(_mm512_test_epi64_mask(place, _mm512_set1_epi64(kSize / 2)),
                                look_up<kSize / 2>(level, place),
                                look_up<kSize / 2>(level + kSize / 2, place));
  }
}

bool count_below(const Thresholds& tree, const double* values, size_t n, uint8_t missing,
                 uint8_t* out) {
  constexpr size_t kWays = 4;  // independent searches hide the latency of each step
  const __m512i one = _mm512_set1_epi64(1);
  unsigned any_missing = 0;
  for (size_t i = 0; i < n; i += 8 * kWays) {
    const uint32_t live = n - i >= 32 ? ~0U : (1U << (n - i)) - 1;
    __m512d x[kWays];
    __m512i place[kWays];
    for (size_t k = 0; k < kWays; ++k) {
      x[k] = _mm512_maskz_loadu_pd(live >> 8 * k, values + i + 8 * k);
      place[k] = one;
    }
    const auto step = [&]<int kSize>() {
      for (size_t k = 0; k < kWays; ++k) {
        const __m512d threshold = look_up<kSize>(tree.nodes + (kSize < 16 ? 0 : kSize), place[k]);
        const __m512i left = _mm512_add_epi64(place[k], place[k]);
        place[k] = _mm512_mask_add_epi64(left, _mm512_cmplt_pd_mask(threshold, x[k]), left, one);
      }
    };
    for (int level = 0; level < tree.depth && level < 4; ++level) step.template operator()<8>();
    if (tree.depth > 4) step.template operator()<16>();
    if (tree.depth > 5) step.template operator()<32>();
    if (tree.depth > 6) step.template operator()<64>();
    if (tree.depth > 7) step.template operator()<128>();
    for (size_t k = 0; k < kWays; ++k) {
      const __mmask8 is_nan = _mm512_cmpunord_pd_mask(x[k], x[k]);
      const __m512i count = _mm512_sub_epi64(place[k], _mm512_set1_epi64(1 << tree.depth));
      _mm512_mask_cvtepi64_storeu_epi8(out + i + 8 * k, live >> 8 * k,
                                       _mm512_mask_set1_epi64(count, is_nan, missing));
      any_missing |= is_nan;
    }
  }
  return any_missing != 0;
}

#else

template <size_t kWays>
inline bool search(const Thresholds& tree, const double* values, uint8_t missing, uint8_t* out) {
  size_t place[kWays];
  for (size_t& root : place) root = 1;
  for (int level = 0; level < tree.depth; ++level) {
    // In this form a step compiles to an add with carry.
    for (size_t k = 0; k < kWays; ++k) place[k] += place[k] + !(tree.nodes[place[k]] >= values[k]);
  }
  bool any_missing = false;
  for (size_t k = 0; k < kWays; ++k) {
    const bool is_nan = values[k] != values[k];  // NOLINT(misc-redundant-expression)
    out[k] = is_nan ? missing : static_cast<uint8_t>(place[k] - (size_t{1} << tree.depth));
    any_missing |= is_nan;
  }
  return any_missing;
}

bool count_below(const Thresholds& tree, const double* values, size_t n, uint8_t missing,
                 uint8_t* out) {
  bool any_missing = false;
  size_t i = 0;
  for (; i + 8 <= n; i += 8) any_missing |= search<8>(tree, values + i, missing, out + i);
  for (; i < n; ++i) any_missing |= search<1>(tree, values + i, missing, out + i);
  return any_missing;
}

#endif

}  // namespace
}  // namespace classica::tree

CLASSICA_KERNELS(classica::tree::ThresholdKernels, .count_below = classica::tree::count_below)
