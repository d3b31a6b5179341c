#pragma once

// Typed access to Rows, for *.simd.cpp files only. Arithmetic is in float64.

#include "core/simd/kernel.h"
#include "core/svm/row_kernels.h"

namespace classica::svm {
namespace {  // NOLINT: each instruction set needs its own copy

using Doubles = simd::Batch<double>;

inline void prefetch([[maybe_unused]] const void* address) {
#ifdef __GNUC__
  __builtin_prefetch(address);
#endif
}

// Fetches the start of an array. The processor follows on by itself.
template <class T>
void prefetch_array(const T* values, size_t n) {
  const char* first = reinterpret_cast<const char*>(values);
  const size_t bytes = n * sizeof(T) < 1024 ? n * sizeof(T) : 1024;
  for (size_t offset = 0; offset < bytes; offset += 64) prefetch(first + offset);
  prefetch(first + bytes - 1);
}

// Loads up to one vector of values, and zeros after them.
#if CLASSICA_AVX512
inline Doubles load_some(const double* values, size_t n) {
  return _mm512_maskz_loadu_pd(static_cast<__mmask8>((1U << n) - 1), values);
}
inline Doubles load_some(const float* values, size_t n) {
  const auto mask = static_cast<__mmask8>((1U << n) - 1);
  return _mm512_maskz_cvtps_pd(mask, _mm256_maskz_loadu_ps(mask, values));
}
#elif CLASSICA_AVX2
inline Doubles load_some(const double* values, size_t n) {
  if (n == 4) return _mm256_loadu_pd(values);
  return _mm256_maskload_pd(values, _mm256_cmpgt_epi64(_mm256_set1_epi64x(static_cast<int64_t>(n)),
                                                       _mm256_setr_epi64x(0, 1, 2, 3)));
}
inline Doubles load_some(const float* values, size_t n) {
  if (n == 4) return _mm256_cvtps_pd(_mm_loadu_ps(values));
  return _mm256_cvtps_pd(_mm_maskload_ps(
      values, _mm_cmpgt_epi32(_mm_set1_epi32(static_cast<int>(n)), _mm_setr_epi32(0, 1, 2, 3))));
}
#else
template <class T>
Doubles load_some(const T* values, size_t n) {
  return Doubles(static_cast<double>(values[0]), n > 1 ? static_cast<double>(values[1]) : 0.0);
}
#endif

template <class T>
struct DenseRows {
  static constexpr bool kSparse = false;
  const T* values;
  ptrdiff_t stride;
  size_t columns;

  const T* row(int32_t i) const { return values + i * stride; }
  void prefetch_start(int32_t) const {}
  void prefetch_row(int32_t i) const { prefetch_array(row(i), columns); }

  // Calls action(first column, number of columns) for each vector's worth.
  template <class Action>
  void for_each_span(const Action& action) const {
    size_t j = 0;
    for (; j + Doubles::size <= columns; j += Doubles::size) action(j, Doubles::size);
    if (j < columns) action(j, columns - j);
  }

  double dot(int32_t i, const double* coefs) const {
    Doubles even(0.0), odd(0.0);
    for_each_span([&, x = row(i)](size_t j, size_t count) {
      const Doubles sum = xsimd::fma(load_some(x + j, count), Doubles::load_aligned(coefs + j), even);
      even = odd;
      odd = sum;
    });
    return xsimd::reduce_add(even + odd);
  }

  void add(int32_t i, double factor, double* sums) const {
    for_each_span([=, x = row(i)](size_t j, size_t count) {
      xsimd::fma(load_some(x + j, count), Doubles(factor), Doubles::load_aligned(sums + j))
          .store_aligned(sums + j);
    });
  }
};

template <class T>
struct SparseRows {
  static constexpr bool kSparse = true;
  const T* values;
  const int32_t* indices;
  const int64_t* starts;

  void prefetch_start(int32_t i) const { prefetch(starts + i); }
  void prefetch_row(int32_t i) const {
    prefetch_array(values + starts[i], starts[i + 1] - starts[i]);
    prefetch_array(indices + starts[i], starts[i + 1] - starts[i]);
  }

  double dot(int32_t i, const double* coefs) const {
    double sums[4] = {};
    int64_t k = starts[i];
    const int64_t end = starts[i + 1];
    for (; k + 4 <= end; k += 4) {
      for (int lane = 0; lane < 4; ++lane) sums[lane] += coefs[indices[k + lane]] * values[k + lane];
    }
    for (; k < end; ++k) sums[0] += coefs[indices[k]] * values[k];
    return (sums[0] + sums[1]) + (sums[2] + sums[3]);
  }

  template <class Action>
  void for_each(int32_t i, const Action& action) const {
    for (int64_t k = starts[i], end = starts[i + 1]; k < end; ++k) {
      action(indices[k], static_cast<double>(values[k]));
    }
  }

  void add(int32_t i, double factor, double* sums) const {
    for_each(i, [=](int32_t j, double x) { sums[j] += factor * x; });
  }
};

// Calls action(a DenseRows or a SparseRows).
template <class Action>
void with_typed(const Rows& rows, const Action& action) {
  const auto typed = [&]<class T>(const T* values) {
    if (rows.starts) return action(SparseRows<T>{values, rows.indices, rows.starts});
    action(DenseRows<T>{values, rows.stride, rows.columns});
  };
  if (rows.is_float) return typed(static_cast<const float*>(rows.values));
  typed(static_cast<const double*>(rows.values));
}

}  // namespace
}  // namespace classica::svm
