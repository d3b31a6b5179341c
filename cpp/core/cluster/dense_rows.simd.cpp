#include "core/cluster/kmeans_rows.h"
#include "core/distance/tile.h"

namespace classica::cluster {
namespace {

using Doubles = simd::Batch<double>;

template <class T>
CLASSICA_INLINE Doubles load(const T* values) {
  if constexpr (sizeof(T) == sizeof(double)) {
    return Doubles::load_unaligned(values);
  } else {
#if CLASSICA_AVX512
    return _mm512_maskz_cvtps_pd(0xff, _mm256_loadu_ps(values));
#elif CLASSICA_AVX2
    return _mm256_cvtps_pd(_mm_loadu_ps(values));
#else
    return Doubles(values[0], values[1]);
#endif
  }
}

template <class T>
void distances(const T* values, size_t columns, const int32_t* rows, const double* centres,
               const int32_t* centre_of, size_t n, double* out) {
  constexpr size_t kStep = 2 * Doubles::size;
  for (size_t i = 0; i < n; ++i) {
    const T* row = values + (rows ? rows[i] : i) * columns;
    const double* centre = centres + centre_of[i] * columns;
    double sum = 0;
    size_t j = 0;
    if (columns >= kStep) {
      Doubles even(0.0), odd(0.0);
      const auto add = [&](Doubles lanes, size_t at) {
        return distance::SquaredDifference::add(lanes, load(row + at), load(centre + at));
      };
      for (; j + kStep <= columns; j += kStep) {
        even = add(even, j);
        odd = add(odd, j + Doubles::size);
      }
      sum = xsimd::reduce_add(even + odd);
    }
    for (; j < columns; ++j) sum += (row[j] - centre[j]) * (row[j] - centre[j]);
    out[i] = sum;
  }
}

template <class T>
void add(const T* values, size_t columns, const double* origin, const KMeansRows::Term* terms,
         size_t n, double* sums) {
  for (const KMeansRows::Term* term = terms; term < terms + n; ++term) {
    const T* row = values + term->row * columns;
    double* sum = sums + term->cluster * columns;
    const double weight = term->weight;
    size_t j = 0;
    for (; j + Doubles::size <= columns; j += Doubles::size) {
      (load(sum + j) + (load(row + j) - load(origin + j)) * weight).store_unaligned(sum + j);
    }
    CLASSICA_UNROLL
    for (size_t left = 1; left < Doubles::size; ++left, ++j) {
      if (j == columns) break;
      sum[j] += (row[j] - origin[j]) * weight;
    }
  }
}

}  // namespace
}  // namespace classica::cluster

CLASSICA_KERNELS(classica::cluster::CentreKernels<float>, .distances = classica::cluster::distances,
                 .add = classica::cluster::add)
CLASSICA_KERNELS(classica::cluster::CentreKernels<double>,
                 .distances = classica::cluster::distances, .add = classica::cluster::add)
