#include "core/linear/long_rows.h"

#include "core/runtime/prefetch.h"
#include "core/simd/lanes.h"

namespace classica::linear {
namespace {

using Doubles = simd::Batch<double>;
constexpr size_t kLanes = Doubles::size, kGroup = 4;

template <class Source>
Doubles widened(const Source* values, size_t count) {
  if constexpr (std::is_same_v<Source, double>) {
    return simd::load_first(values, count);
  } else {
    alignas(64) double lanes[kLanes] = {};
    for (size_t i = 0; i < count; ++i) lanes[i] = values[i];
    return Doubles::load_aligned(lanes);
  }
}

// Calls use(j, shifted values from column j on) along a group of rows, of which `count` are real.
// The others repeat the first.
template <class Source, class Use>
void along(const DenseColumns& x, size_t first, size_t count, const Use& use) {
  const Source* rows[kGroup];
  for (size_t i = 0; i < kGroup; ++i) {
    const auto row = static_cast<ptrdiff_t>(first + (i < count ? i : 0));
    rows[i] = static_cast<const Source*>(x.columns[0].data) + row * x.columns[0].stride;
  }
  const auto step = [&, shift = x.shift](size_t j, size_t width) {
    Doubles values[kGroup];
    const Doubles centre = Doubles::load_unaligned(shift + j);
    for (size_t i = 0; i < kGroup; ++i) values[i] = widened(rows[i] + j, width) - centre;
    use(j, values);
  };
  const size_t whole = x.count / kLanes * kLanes;
  for (size_t j = 0; j < whole; j += kLanes) step(j, kLanes);
  if (whole < x.count) step(whole, x.count - whole);
}

template <class Use>
void along_group(const DenseColumns& x, size_t first, size_t count, const Use& use) {
  x.columns[0].is_float32 ? along<float>(x, first, count, use)
                          : along<double>(x, first, count, use);
}

[[gnu::flatten]] void add_predictions(const DenseColumns& x, size_t first, size_t rows,
                                      const double* coefs, double* out) {
  for (size_t r = 0; r < rows; r += kGroup) {
    Doubles sums[kGroup] = {0.0, 0.0, 0.0, 0.0};
    along_group(x, first + r, rows - r, [&](size_t j, const Doubles* values) {
      const Doubles factors = Doubles::load_unaligned(coefs + j);
      for (size_t i = 0; i < kGroup; ++i) sums[i] = xsimd::fma(values[i], factors, sums[i]);
    });
    for (size_t i = 0; i < kGroup; ++i) out[r + i] += xsimd::reduce_add(sums[i]);
  }
}

[[gnu::flatten]] void add_products(const DenseColumns& x, size_t first, size_t rows,
                                   const double* vector, double* out, Upcoming upcoming) {
  for (size_t r = 0; r < rows; r += kGroup) {
    Doubles factors[kGroup];
    for (size_t i = 0; i < kGroup; ++i) factors[i] = r + i < rows ? vector[r + i] : 0.0;
    along_group(x, first + r, rows - r, [&](size_t j, const Doubles* values) {
      for (size_t i = 0; i < kLanes && upcoming.at < upcoming.end; i += 4, upcoming.at += 64) {
        prefetch(upcoming.at);
      }
      Doubles sum = Doubles::load_unaligned(out + j);
      for (size_t i = 0; i < kGroup; ++i) sum = xsimd::fma(factors[i], values[i], sum);
      sum.store_unaligned(out + j);
    });
  }
}

}  // namespace
}  // namespace classica::linear

using namespace classica::linear;
CLASSICA_KERNELS(LongRowKernels, add_predictions, add_products)
