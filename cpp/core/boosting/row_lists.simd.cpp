#include "core/boosting/row_lists.h"

#include "core/simd/kernel.h"

namespace classica::boosting {
namespace {

#if CLASSICA_AVX512 || CLASSICA_AVX2
// A loop that only gathers runs much faster than one that also decides.
constexpr size_t kRun = 512;

inline void gather(const uint8_t* __restrict bins, const uint16_t* __restrict places, size_t n,
                   uint8_t* __restrict out) {
  for (size_t i = 0; i < n; i += 4) {
    const uint32_t four = bins[places[i]] | bins[places[i + 1]] << 8 | bins[places[i + 2]] << 16 |
                          static_cast<uint32_t>(bins[places[i + 3]]) << 24;
    std::memcpy(out + i, &four, 4);
  }
}

// A bit for each of 32 bins: whether it is in the set.
inline uint32_t members(const uint8_t* bins, const BinSet& set) {
  const auto half = [&](size_t k) {
    return _mm256_broadcastsi128_si256(
        _mm_loadu_si128(reinterpret_cast<const __m128i*>(set.bits) + k));
  };
  const __m256i x = _mm256_loadu_si256(reinterpret_cast<const __m256i*>(bins));
  const __m256i byte = _mm256_and_si256(_mm256_srli_epi16(x, 3), _mm256_set1_epi8(15));
  const __m256i found =
      _mm256_blendv_epi8(_mm256_shuffle_epi8(half(0), byte), _mm256_shuffle_epi8(half(1), byte), x);
  const __m256i bit = _mm256_shuffle_epi8(_mm256_set1_epi64x(0x8040201008040201),
                                          _mm256_and_si256(x, _mm256_set1_epi8(7)));
  return _mm256_movemask_epi8(_mm256_cmpeq_epi8(_mm256_and_si256(found, bit), bit));
}

#endif

#if CLASSICA_AVX512

constexpr size_t kStep = 32;

inline void divide_step(const uint16_t* places, const uint8_t* bins, const BinSet& set,
                        uint16_t*& left, uint16_t*& right) {
  const uint32_t goes_right = members(bins, set);
  const __m512i rows = _mm512_loadu_si512(places);
  _mm512_storeu_si512(left, _mm512_mask_compress_epi16(rows, ~goes_right, rows));
  _mm512_storeu_si512(right, _mm512_mask_compress_epi16(rows, goes_right, rows));
  left += _mm_popcnt_u32(~goes_right);
  right += _mm_popcnt_u32(goes_right);
}

#elif CLASSICA_AVX2

constexpr size_t kStep = 32;

// For each mask of eight places, the shuffle that brings them to the front.
struct Compressions {
  alignas(64) uint16_t of[256][8] = {};

  constexpr Compressions() {
    for (int mask = 0; mask < 256; ++mask) {
      for (int lane = 0, n = 0; lane < 8; ++lane) {
        if (mask >> lane & 1) of[mask][n++] = 0x100 + 0x202 * lane;
      }
    }
  }
};
constexpr Compressions kCompressions;

inline void divide_step(const uint16_t* places, const uint8_t* bins, const BinSet& set,
                        uint16_t*& left, uint16_t*& right) {
  uint32_t goes_right = members(bins, set);
  for (size_t i = 0; i < kStep; i += 8, goes_right >>= 8) {
    const __m128i rows = _mm_loadu_si128(reinterpret_cast<const __m128i*>(places + i));
    const auto append = [&](uint32_t mask, uint16_t*& out) {
      const auto* shuffle = reinterpret_cast<const __m128i*>(kCompressions.of[mask]);
      _mm_storeu_si128(reinterpret_cast<__m128i*>(out), _mm_shuffle_epi8(rows, *shuffle));
      out += _mm_popcnt_u32(mask);
    };
    append(~goes_right & 255, left);
    append(goes_right & 255, right);
  }
}

#endif

size_t partition(uint16_t* places, size_t n, bool in_order, const uint8_t* bins,
                 const BinSet& right_bins, uint16_t* right) {
  const BinSet set = right_bins;
  uint16_t* left = places;
  size_t i = 0;
#if CLASSICA_AVX512 || CLASSICA_AVX2
  alignas(64) uint8_t gathered[kRun];
  while (i + kStep <= n) {
    const size_t run = (n - i < kRun ? n - i : kRun) / kStep * kStep;
    if (!in_order) gather(bins, places + i, run, gathered);
    const uint8_t* found = in_order ? bins + i : gathered;
    for (size_t k = 0; k < run; k += kStep)
      divide_step(places + i + k, found + k, set, left, right);
    i += run;
  }
#endif
  for (; i < n; ++i) {
    const uint16_t place = places[i];
    const size_t bin = bins[in_order ? i : place], goes_right = set.bits[bin / 8] >> bin % 8 & 1;
    *left = *right = place;
    left += 1 - goes_right;
    right += goes_right;
  }
  return left - places;
}

}  // namespace
}  // namespace classica::boosting

CLASSICA_KERNELS(classica::boosting::PartitionKernels, .partition = classica::boosting::partition)
