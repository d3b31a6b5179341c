#include "core/linear/splines.h"

#include "core/simd/kernel.h"

namespace classica::linear {
namespace {

using Doubles = simd::Batch<double>;
// A run is one of these, or two on the baseline.
#if CLASSICA_AVX512
using Part = xsimd::batch<double, xsimd::fma3<xsimd::avx2>>;
#else
using Part = Doubles;
#endif

// out[0..3] += factor * run[0..3]
inline void add_scaled(Part factor, const double* run, double* out) {
  for (size_t j = 0; j < 4; j += Part::size) {
    xsimd::fma(factor, Part::load_unaligned(run + j), Part::load_unaligned(out + j))
        .store_unaligned(out + j);
  }
}

// out[i * stride + j] += factors[i] * run[j], for i and j below 4
inline void add_block(const Part (&factors)[4], const double* run, double* out, size_t stride) {
  for (size_t j = 0; j < 4; j += Part::size) {
    const Part x = Part::load_unaligned(run + j);
    for (size_t i = 0; i < 4; ++i) {
      double* sums = out + i * stride + j;
      xsimd::fma(factors[i], x, Part::load_unaligned(sums)).store_unaligned(sums);
    }
  }
}

void evaluate(const Margin& margin, const double* x, int32_t first_column, const Runs& out) {
  const auto [values, starts, rows, count] = out;
  const double *knots = margin.knots, *pieces = margin.pieces;
  const size_t n_knots = margin.n_knots;
  const double scale = 1 / (knots[n_knots - 1] - knots[0]), last = static_cast<double>(n_knots);
  alignas(64) double offsets[kTileRows], places[kTileRows], firsts[kTileRows];
  for (size_t r = 0; r < rows; r += Doubles::size) {
    const Doubles given = Doubles::load_unaligned(x + r);
    Doubles passed(0.0), origin(knots[0]);
    for (size_t k = 0; k < n_knots; ++k) {
      const auto beyond = given >= knots[k];
      passed = xsimd::incr_if(passed, beyond);
      origin = xsimd::select(beyond, Doubles(knots[k]), origin);
    }
    ((given - origin) * scale).store_aligned(offsets + r);
    (16.0 * passed).store_aligned(places + r);
    xsimd::clip(passed - 1.0, Doubles(0.0), Doubles(last - 2)).store_aligned(firsts + r);
  }
  for (size_t r = 0; r < rows; ++r) {
    const double* piece = pieces + static_cast<int32_t>(places[r]);
    const Part t(offsets[r]);
    for (size_t j = 0; j < 4; j += Part::size) {
      const auto of = [&](size_t degree) { return Part::load_unaligned(piece + 4 * degree + j); };
      xsimd::fma(xsimd::fma(xsimd::fma(of(3), t, of(2)), t, of(1)), t, of(0))
          .store_unaligned(values + 4 * r * count + j);
    }
    starts[r * count] = first_column + static_cast<int32_t>(firsts[r]);
  }
}

void add_predictions(const Runs& runs, const double* coefs, double* out) {
  const auto [values, starts, rows, count] = runs;
  for (size_t r = 0; r < rows; ++r) {
    Part sum(0.0);
    for (size_t s = r * count; s < (r + 1) * count; ++s) {
      for (size_t j = 0; j < 4; j += Part::size) {
        sum = xsimd::fma(Part::load_unaligned(values + 4 * s + j),
                         Part::load_unaligned(coefs + starts[s] + j), sum);
      }
    }
    out[r] += xsimd::reduce_add(sum);
  }
}

void add_products(const Runs& runs, const double* vector, double* out) {
  const auto [values, starts, rows, count] = runs;
  for (size_t r = 0; r < rows; ++r) {
    const Part factor(vector[r]);
    for (size_t s = r * count; s < (r + 1) * count; ++s) {
      add_scaled(factor, values + 4 * s, out + starts[s]);
    }
  }
}

void add_gram(const Runs& runs, const double* weights, double* gram, size_t stride) {
  const auto [values, starts, rows, count] = runs;
  // A band of the matrix at a time stays in the first cache.
  const size_t band = count <= 6 ? count : count <= 16 ? 3 : 1;
  for (size_t begin = 0; begin < count; begin += band) {
    const size_t end = begin + band < count ? begin + band : count;
    for (size_t r = 0; r < rows; ++r) {
      const double* row = values + 4 * r * count;
      const int32_t* columns = starts + r * count;
      const Part weight(weights[r]);
      for (size_t s = begin; s < end; ++s) {
        const double* own = row + 4 * s;
        const Part factors[4] = {weight * own[0], weight * own[1], weight * own[2],
                                 weight * own[3]};
        double* sums = gram + columns[s] * stride;
        for (size_t t = 0; t <= s; ++t) add_block(factors, row + 4 * t, sums + columns[t], stride);
      }
    }
  }
}

void add_dense(const Runs& runs, const DenseTile<double>& weighted, double* gram, size_t stride) {
  const auto [values, starts, rows, count] = runs;
  for (size_t j = 0; j < weighted.columns; j += 4) {
    const double* in =
        weighted.data + j / kPanel<double> * weighted.panel_stride + j % kPanel<double>;
    for (size_t r = 0; r < rows; ++r) {
      for (size_t s = r * count; s < (r + 1) * count; ++s) {
        const double* own = values + 4 * s;
        const Part factors[4] = {own[0], own[1], own[2], own[3]};
        add_block(factors, in + r * kPanel<double>, gram + starts[s] * stride + 1 + j, stride);
      }
    }
  }
}

void add_entries(const Runs& runs, const double* weights, const Entries& entries, double* gram,
                 size_t stride) {
  const auto [values, starts, rows, count] = runs;
  for (size_t r = 0; r < rows; ++r) {
    for (int64_t e = entries.starts[r], end = entries.starts[r + 1]; e < end; ++e) {
      const Part factor(weights[r] * entries.values[e]);
      double* sums = gram + entries.indices[e] * stride;
      for (size_t s = r * count; s < (r + 1) * count; ++s) {
        add_scaled(factor, values + 4 * s, sums + starts[s]);
      }
    }
  }
}

}  // namespace
}  // namespace classica::linear

using namespace classica::linear;
CLASSICA_KERNELS(SplineKernels, evaluate, add_predictions, add_products, add_gram, add_dense,
                 add_entries)
