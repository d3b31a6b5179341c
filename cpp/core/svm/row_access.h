#pragma once

// Typed access to Rows, for *.simd.cpp files only. Arithmetic is in float64.

#include "core/runtime/prefetch.h"
#include "core/simd/lanes.h"
#include "core/svm/row_kernels.h"

namespace classica::svm {
namespace {  // NOLINT: each instruction set needs its own copy

using Doubles = simd::Batch<double>;

// Fetches the start of an array. The processor follows on by itself.
template <class T>
void prefetch_array(const T* values, size_t n) {
  const char* first = reinterpret_cast<const char*>(values);
  const size_t bytes = n * sizeof(T) < 2048 ? n * sizeof(T) : 2048;
  for (size_t offset = 0; offset < bytes; offset += 64) prefetch(first + offset);
  prefetch(first + bytes - 1);
}

// Loads up to one vector of values, and zeros after them.
inline Doubles load_some(const double* values, size_t n) { return simd::load_first(values, n); }
inline Doubles load_some(const float* values, size_t n) {
#if CLASSICA_AVX512
  const auto mask = static_cast<__mmask8>((1U << n) - 1);
  return _mm512_maskz_cvtps_pd(mask, _mm256_maskz_loadu_ps(mask, values));
#elif CLASSICA_AVX2
  if (n == 4) return _mm256_cvtps_pd(_mm_loadu_ps(values));
  return _mm256_cvtps_pd(
      _mm_maskload_ps(values, _mm256_castsi256_si128(simd::first_lanes<float>(n))));
#else
  return Doubles(static_cast<double>(values[0]), n > 1 ? static_cast<double>(values[1]) : 0.0);
#endif
}

// One lane's value in every lane.
inline Doubles spread_lane(Doubles x, size_t lane) {
#if CLASSICA_AVX512
  return _mm512_permutexvar_pd(_mm512_set1_epi64(static_cast<int64_t>(lane)), x);
#elif CLASSICA_AVX2
  const auto halves = static_cast<int64_t>((2 * lane + 1) << 32 | 2 * lane);
  return _mm256_castps_pd(
      _mm256_permutevar8x32_ps(_mm256_castpd_ps(x), _mm256_set1_epi64x(halves)));
#else
  return lane == 0 ? xsimd::zip_lo(x, x) : xsimd::zip_hi(x, x);
#endif
}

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
      const Doubles sum =
          xsimd::fma(load_some(x + j, count), Doubles::load_aligned(coefs + j), even);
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
      for (int lane = 0; lane < 4; ++lane)
        sums[lane] += coefs[indices[k + lane]] * values[k + lane];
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
  rows.visit([&]<class T>(const T* values) {
    if (rows.starts) return action(SparseRows<T>{values, rows.indices, rows.starts});
    action(DenseRows<T>{values, rows.stride, rows.columns});
  });
}

}  // namespace
}  // namespace classica::svm
