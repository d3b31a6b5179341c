#pragma once

// Short loads and stores, and transposition. For *.simd.cpp files only.

#include <type_traits>

#include "core/simd/kernel.h"

namespace classica::simd {
namespace {  // NOLINT: each instruction set needs its own copy

#if CLASSICA_AVX2
template <class T>
__m256i first_lanes(size_t count) {
  return _mm256_cmpgt_epi32(_mm256_set1_epi32(static_cast<int>(count * sizeof(T) / 4)),
                            _mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7));
}
#endif

// The first `count` values, or a whole vector of them, and then zeros. It reads no further.
template <class T>
inline Batch<T> load_first(const T* values, size_t count) {
  if (count >= Batch<T>::size) return Batch<T>::load_unaligned(values);
#if CLASSICA_AVX512
  const __mmask16 mask = (1U << (count * sizeof(T) / 4)) - 1;
  return xsimd::bitwise_cast<T>(Batch<int32_t>(_mm512_maskz_loadu_epi32(mask, values)));
#elif CLASSICA_AVX2
  const auto* words = reinterpret_cast<const int*>(values);
  return xsimd::bitwise_cast<T>(
      Batch<int32_t>(_mm256_maskload_epi32(words, first_lanes<T>(count))));
#else
  alignas(64) T lanes[Batch<T>::size] = {};
  for (size_t i = 0; i < count; ++i) lanes[i] = values[i];
  return Batch<T>::load_aligned(lanes);
#endif
}

// Stores the first `count` lanes, or all of them.
template <class T>
inline void store_first(Batch<T> x, T* out, size_t count) {
  if (count >= Batch<T>::size) return x.store_unaligned(out);
#if CLASSICA_AVX512
  const __mmask16 mask = (1U << (count * sizeof(T) / 4)) - 1;
  _mm512_mask_storeu_epi32(out, mask, xsimd::bitwise_cast<int32_t>(x));
#else
  alignas(64) T lanes[Batch<T>::size];
  x.store_aligned(lanes);
  for (size_t i = 0; i < count; ++i) out[i] = lanes[i];
#endif
}

template <class T>
inline void transpose(Batch<T> (&square)[Batch<T>::size]) {
  constexpr size_t kLanes = Batch<T>::size;
#if CLASSICA_AVX512
  // xsimd goes through memory at this width. Each round interleaves the two halves of the square.
  constexpr size_t kHalf = kLanes / 2;
  using Index = xsimd::as_integer_t<T>;
  alignas(64) Index low[kLanes];
  for (size_t i = 0; i < kLanes; ++i) low[i] = Index(i / 2 + i % 2 * kLanes);
  const auto lower = Batch<Index>::load_aligned(low), upper = lower + Index(kHalf);
  const auto mix = [](Batch<T> a, Batch<Index> index, Batch<T> b) -> Batch<T> {
    if constexpr (std::is_same_v<T, float>) {
      return _mm512_permutex2var_ps(a, index, b);
    } else {
      return _mm512_permutex2var_pd(a, index, b);
    }
  };
  for (size_t round = 1; round < kLanes; round *= 2) {
    Batch<T> next[kLanes];
    for (size_t i = 0; i < kHalf; ++i) {
      next[2 * i] = mix(square[i], lower, square[i + kHalf]);
      next[2 * i + 1] = mix(square[i], upper, square[i + kHalf]);
    }
    for (size_t i = 0; i < kLanes; ++i) square[i] = next[i];
  }
#else
  xsimd::transpose(square, square + kLanes);
#endif
}

}  // namespace
}  // namespace classica::simd
