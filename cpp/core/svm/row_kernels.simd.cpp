#include "core/svm/row_access.h"

namespace classica::svm {
namespace {

// Dense rows go four at a time, which shares the loads and stores of the other operand.
constexpr size_t kBand = 4;

// Calls action(first position, the band's rows); the last row fills a short band.
template <class T, class Action>
void for_each_band(DenseRows<T> rows, const int32_t* which, size_t n, const Action& action) {
  for (size_t k = 0; k < n; k += kBand) {
    const T* band[kBand];
    for (size_t r = 0; r < kBand; ++r) {
      band[r] = rows.row(which[k + r < n ? k + r : n - 1]);
      if (k + r + 3 * kBand < n) rows.prefetch_row(which[k + r + 3 * kBand]);
    }
    action(k, band);
  }
}

void multiply(const Rows& any, const int32_t* which, size_t n, const double* coefs, double* out) {
  with_typed(any, [=](auto rows) {
    if constexpr (rows.kSparse) {
      for (size_t k = 0; k < n; ++k) {
        if (k + 4 < n && which[k + 4] != which[k] + 4) rows.prefetch_row(which[k + 4]);
        out[k] = rows.dot(which[k], coefs);
      }
    } else {
      for_each_band(rows, which, n, [&](size_t k, const auto& band) {
        Doubles sums[kBand] = {0.0, 0.0, 0.0, 0.0};
        rows.for_each_span([&](size_t j, size_t count) {
          const Doubles coef = Doubles::load_unaligned(coefs + j);
          for (size_t r = 0; r < kBand; ++r) {
            sums[r] = xsimd::fma(load_some(band[r] + j, count), coef, sums[r]);
          }
        });
        for (size_t r = 0; r < kBand; ++r) {
          if (k + r < n) out[k + r] = xsimd::reduce_add(sums[r]);
        }
      });
    }
  });
}

void add_rows(const Rows& any, const int32_t* which, const double* factors, size_t n,
              double* sums) {
  with_typed(any, [=](auto rows) {
    if constexpr (rows.kSparse) {
      for (size_t k = 0; k < n; ++k) rows.add(which[k], factors[k], sums);
    } else {
      for_each_band(rows, which, n, [&](size_t k, const auto& band) {
        Doubles factor[kBand];
        for (size_t r = 0; r < kBand; ++r) factor[r] = k + r < n ? factors[k + r] : 0;
        rows.for_each_span([&](size_t j, size_t count) {
          Doubles sum = load_some(band[0] + j, count) * factor[0];
          for (size_t r = 1; r < kBand; ++r) {
            sum = xsimd::fma(load_some(band[r] + j, count), factor[r], sum);
          }
          (Doubles::load_aligned(sums + j) + sum).store_aligned(sums + j);
        });
      });
    }
  });
}

void add_moments(const Rows& any, const int32_t* which, const double* weights, size_t n,
                 const double* origin, double* sums) {
  const size_t stride = padded_columns(any.columns);
  double total = sums[3 * stride];
  for (size_t k = 0; k < n; ++k) total += weights ? weights[k] : 1;
  sums[3 * stride] = total;
  with_typed(any, [=](auto rows) {
    if constexpr (rows.kSparse) {
      for (size_t k = 0; k < n; ++k) {
        const double weight = weights ? weights[k] : 1;
        rows.for_each(which[k], [=](int32_t j, double x) {
          if (x == 0) return;
          const double shifted = x - origin[j];
          double* moments = sums + 3 * static_cast<size_t>(j);
          moments[0] += weight * shifted;
          moments[1] += weight * shifted * shifted;
          moments[2] += weight;
        });
      }
    } else {
      for_each_band(rows, which, n, [&](size_t k, const auto& band) {
        Doubles weight[kBand];
        for (size_t r = 0; r < kBand; ++r)
          weight[r] = k + r >= n ? 0 : weights ? weights[k + r] : 1;
        rows.for_each_span([&](size_t j, size_t count) {
          Doubles moments[3] = {0.0, 0.0, 0.0};
          for (size_t r = 0; r < kBand; ++r) {
            const Doubles x = load_some(band[r] + j, count);
            const Doubles shifted = x - Doubles::load_aligned(origin + j);
            moments[0] += weight[r] * shifted;
            moments[1] = xsimd::fma(weight[r] * shifted, shifted, moments[1]);
            moments[2] += xsimd::select(x != 0.0, weight[r], Doubles(0.0));
          }
          for (size_t m = 0; m < 3; ++m) {
            double* sum = sums + m * stride + j;
            (Doubles::load_aligned(sum) + moments[m]).store_aligned(sum);
          }
        });
      });
    }
  });
}

void gather(const Rows& any, const int32_t* which, size_t n, const double* shift, size_t width,
            size_t panel_stride, double* out) {
  with_typed(any, [=](auto rows) {
    for (size_t k = 0; k < n; ++k) {
      if (k + 8 < n) rows.prefetch_row(which[k + 8]);
      const auto place = [=](size_t j) { return out + j / 8 * panel_stride + k * 8 + j % 8; };
      for (size_t j = rows.kSparse ? 0 : width - 8; j < width; j += Doubles::size) {
        Doubles::load_aligned(shift + j).store_aligned(place(j));
      }
      if constexpr (rows.kSparse) {
        rows.for_each(which[k], [=](int32_t j, double x) { *place(j) += x; });
      } else {
        const auto* row = rows.row(which[k]);
        rows.for_each_span([=](size_t j, size_t count) {
          (load_some(row + j, count) + Doubles::load_aligned(shift + j)).store_aligned(place(j));
        });
      }
    }
  });
}

struct RampValues {
  Doubles multiplier, curved, loss;
};

inline RampValues evaluate(const Ramp& ramp, Doubles cost, Doubles residual) {
  const Doubles sign = (ramp.one_sided ? cost : residual) & Doubles(-0.0), size = xsimd::abs(cost);
  const Doubles excess = (residual ^ sign) - ramp.epsilon, raw = excess * ramp.steepness;
  const Doubles share = xsimd::min(xsimd::max(raw, Doubles(0.0)), Doubles(ramp.cap));
  return {(size * share) ^ sign, xsimd::select((raw > 0.0) & (raw < ramp.cap), size, Doubles(0.0)),
          size * share * (excess - share * (0.5 / ramp.steepness))};
}

LossAlong loss_along(const Ramp& shared, const double* costs, const double* residuals,
                     const double* direction, double step, size_t n) {
  const Ramp ramp = shared;
  Doubles value(0.0), slope(0.0), curvature(0.0);
  for (size_t k = 0; k < n; k += Doubles::size) {
    const Doubles change = Doubles::load_aligned(direction + k);
    const RampValues at = evaluate(ramp, Doubles::load_aligned(costs + k),
                                   Doubles::load_aligned(residuals + k) - change * step);
    value += at.loss;
    slope -= at.multiplier * change;
    curvature += at.curved * change * change;
  }
  return {xsimd::reduce_add(value), xsimd::reduce_add(slope),
          xsimd::reduce_add(curvature) * ramp.steepness};
}

void multipliers(const Ramp& shared, const double* costs, const double* residuals, size_t n,
                 double* multipliers, double* curved) {
  const Ramp ramp = shared;
  for (size_t k = 0; k < n; k += Doubles::size) {
    const RampValues at =
        evaluate(ramp, Doubles::load_aligned(costs + k), Doubles::load_aligned(residuals + k));
    at.multiplier.store_aligned(multipliers + k);
    at.curved.store_aligned(curved + k);
  }
}

constexpr RowKernels kKernels{multiply, add_rows, add_moments, gather, loss_along, multipliers};

}  // namespace
}  // namespace classica::svm

CLASSICA_KERNELS(classica::svm::RowKernels, classica::svm::kKernels)
