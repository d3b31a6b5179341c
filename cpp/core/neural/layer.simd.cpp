#include "core/neural/layer.h"

#include "core/neural/rows.h"
#include "core/runtime/prefetch.h"
#include "core/runtime/random.h"
#include "core/simd/lanes.h"

namespace classica::neural {
namespace {

using product::Block;
using product::kStrip;
using simd::Batch;
using simd::load_first;
using simd::store_first;

// The clamp keeps the mean, and products of it, clear of slow subnormal numbers.
template <class T>
Batch<T> logistic(Batch<T> x) {
  const Batch<T> limit(sizeof(T) == 4 ? 30 : 100);
  return T(1) / (T(1) + xsimd::exp(xsimd::min(-x, limit)));
}

// A strip of numbers that are uniform on (0, 1), by hashing each column with a row's 64-bit key.
// The mixer is Wellons's lowbias32.
template <class T>
void fill_uniform(uint64_t key, size_t first_column, T* out) {
  const auto start = static_cast<uint32_t>(key + first_column);
  const auto mask = static_cast<uint32_t>(key >> 32);
  for (uint32_t j = 0; j < kStrip<T>; ++j) {
    uint32_t x = start + j;
    x = (x ^ (x >> 16)) * 0x7feb352d;
    x = (x ^ (x >> 15) ^ mask) * 0x846ca68b;
    x = (x ^ (x >> 16)) * 0x7feb352d;
    out[j] = static_cast<T>(static_cast<int32_t>(x >> 8 | 1)) * T(0x1p-24);
  }
}

// Box and Muller's transform. Half a turn is enough, and there the sine's series is good to 1e-7.
template <class T>
Batch<T> normal(Batch<T> u, Batch<T> v) {
  const Batch<T> angle = (v - T(0.5)) * T(3.141592653589793), square = angle * angle;
  Batch<T> series(1);
  for (int k = 11; k > 1; k -= 2) series = T(1) - series * square * (T(1) / T(k * (k - 1)));
  return xsimd::sqrt(T(-2) * xsimd::log(u)) * angle * series;
}

template <class T>
void activate(const Block<T>& inputs, const Units<T>& units) {
  const auto [values, first_row, rows, first_column, columns] = inputs;
  const auto [bias, is_logistic, means, draws, width, seed] = units;
  alignas(64) T first[kStrip<T>], second[kStrip<T>];
  for (size_t r = 0; r < rows; ++r) {
    if (draws) {
      Random random(seed, first_row + r);
      fill_uniform(random.bits(), first_column, first);
      if (!is_logistic) fill_uniform(random.bits(), first_column, second);
    }
    const size_t start = (first_row + r) * width + first_column;
    for (size_t j = 0; j < columns; j += Batch<T>::size) {
      Batch<T> mean = Batch<T>::load_aligned(values + r * kStrip<T> + j) +
                      load_first(bias + first_column + j, columns - j);
      if (is_logistic) mean = logistic(mean);
      if (means) store_first(mean, means + start + j, columns - j);
      if (!draws) continue;
      const Batch<T> u = Batch<T>::load_aligned(first + j);
      const Batch<T> draw = is_logistic ? xsimd::select(u < mean, Batch<T>(1), Batch<T>(0))
                                        : mean + normal(u, Batch<T>::load_aligned(second + j));
      store_first(draw, draws + start + j, columns - j);
    }
  }
}

template <class T>
void differentiate(const Block<T>& slopes, const T* means, T* out, size_t width) {
  const auto [values, first_row, rows, first_column, columns] = slopes;
  for (size_t r = 0; r < rows; ++r) {
    for (size_t j = 0; j < columns; j += Batch<T>::size) {
      const size_t at = (first_row + r) * width + first_column + j;
      const Batch<T> mean = load_first(means + at, columns - j);
      const Batch<T> slope = Batch<T>::load_aligned(values + r * kStrip<T> + j);
      store_first(slope * mean * (T(1) - mean), out + at, columns - j);
    }
  }
}

// Decays the moments at `place` and adds to them. Those that fade away stop at zero, short of the
// subnormal numbers.
template <class T>
inline Batch<T> remember(T* place, size_t count, T memory, Batch<T> latest) {
  Batch<T> moment = xsimd::fma(load_first(place, count), Batch<T>(memory), latest);
  moment = xsimd::select(xsimd::abs(moment) < T(1e-30), Batch<T>(0), moment);
  store_first(moment, place, count);
  return moment;
}

template <class T>
void descend_block(const Block<T>& gradient, const Step<T>& step) {
  const auto [values, first_row, rows, first_column, columns] = gradient;
  const auto [weights, first_moments, second_moments, width, rate, momentum, decay] = step;
  constexpr T kMemory = kSecondMomentMemory, kEpsilon = 1e-8;
  for (size_t r = 0; r < rows; ++r) {
    for (size_t j = 0; j < columns; j += Batch<T>::size) {
      const size_t at = (first_row + r) * width + first_column + j, count = columns - j;
      const Batch<T> weight = load_first(weights + at, count);
      Batch<T> slope = Batch<T>::load_aligned(values + r * kStrip<T> + j) + weight * decay;
      if (second_moments) {
        const auto square = remember(second_moments + at, count, kMemory, slope * slope);
        slope = remember(first_moments + at, count, momentum, slope) * (1 - momentum) /
                (xsimd::sqrt(square * (1 - kMemory)) + kEpsilon);
      } else if (first_moments) {
        slope = remember(first_moments + at, count, momentum, slope);
      }
      store_first(weight - slope * rate, weights + at, count);
    }
  }
}

template <class T>
void gather_excerpt(const Rows<T>& source, const Excerpt<T>& excerpt) {
  const auto [matrix, positions, origin, unit, clip] = source;
  const auto [first_row, rows, first_column, columns, out, stride] = excerpt;
  for (size_t r = 0; r < rows; ++r) {
    const T* start = matrix.data + first_column;
    const T* row = start + positions[first_row + r] * matrix.row_stride;
    const T* later = start + positions[first_row + (r + 4 < rows ? r + 4 : r)] * matrix.row_stride;
    for (size_t j = 0; j < columns; j += Batch<T>::size) {
      prefetch(later + j);
      const size_t count = columns - j;
      Batch<T> x = load_first(row + j, count);
      if (origin) {
        x -= load_first(origin + first_column + j, count);
        x /= load_first(unit + first_column + j, count);
      }
      if (clip) x = xsimd::clip(x, Batch<T>(0), Batch<T>(1));
      store_first(x, out + r * stride + j, count);
    }
  }
}

}  // namespace
}  // namespace classica::neural

using namespace classica::neural;
CLASSICA_KERNELS(LayerKernels<float>, activate, differentiate, descend_block)
CLASSICA_KERNELS(LayerKernels<double>, activate, differentiate, descend_block)
CLASSICA_KERNELS(RowKernels<float>, gather_excerpt)
CLASSICA_KERNELS(RowKernels<double>, gather_excerpt)
