#include "core/linear/family.h"

#include <algorithm>

#include "core/linear/narrow_pass.h"
#include "core/linear/pass.h"
#include "core/runtime/parallel.h"
#include "core/simd/dispatch.h"

namespace classica::linear {
namespace {

// The rows' values (ones, if there are none), followed by zeros up to a multiple of 8.
const double* padded(const double* values, const Rows& rows, double* scratch) {
  if (values && rows.count % 8 == 0) return values + rows.first;
  if (values) std::copy_n(values + rows.first, rows.count, scratch);
  if (!values) std::fill_n(scratch, rows.count, 1.0);
  std::fill(scratch + rows.count, scratch + round_up(rows.count, 8), 0.0);
  return scratch;
}

void fill_pair_weights(const Rows& rows, const double* prior, size_t classes) {
  double* out = rows.weights;
  for (size_t k = 0; k < classes; ++k) {
    for (size_t l = 0; l < k; ++l, out += kTileRows) {
      const double *a = rows.predictors + k * kTileRows, *b = rows.predictors + l * kTileRows;
      for (size_t r = 0; r < rows.count; ++r) out[r] = prior[r] * a[r] * b[r];
    }
  }
}

}  // namespace

Sums measure(const Context& context, const Design& design, const Family& family,
             const Observed& observed, const double* coefs, size_t outputs, bool with_information) {
  const auto& kernels = simd::kernels<FamilyKernels>();
  const bool multinomial = family.distribution == Distribution::kMultinomial;
  const auto rule = [&](const Rows& rows) {
    double y[kTileRows], weights[kTileRows], unused[kTileRows];
    const size_t n = round_up(rows.count, 8);
    const double* prior = padded(observed.weights, rows, weights);
    if (multinomial) {
      kernels.softmax(padded(observed.y, rows, y), rows.predictors, prior, n, outputs, kTileRows,
                      rows.vectors, rows.totals);
      if (with_information) fill_pair_weights(rows, prior, outputs);
      return;
    }
    for (size_t k = 0; k < outputs; ++k) {
      double* eta = rows.predictors + k * kTileRows;
      for (size_t r = 0; r < rows.count && observed.offset; ++r) {
        eta[r] += observed.offset[rows.first + r];
      }
      kernels.work(family, padded(observed.y + k * design.rows(), rows, y), eta, prior, n,
                   rows.vectors + k * kTileRows, with_information && k == 0 ? rows.weights : unused,
                   rows.totals + k, rows.totals + outputs + k);
    }
  };
  const bool linear =
      family.distribution == Distribution::kGaussian && family.link == Link::kIdentity;
  if (linear && with_information && !observed.weights && !observed.offset &&
      suits_narrow_pass(design, coefs, outputs)) {
    return run_narrow_pass(context, design, observed.y, coefs, outputs);
  }
  const size_t n_grams = multinomial ? outputs * (outputs - 1) / 2 : 1;
  return run_pass(context, design,
                  {.coefs = coefs,
                   .n_predictors = outputs,
                   .n_vectors = outputs,
                   .n_grams = with_information ? n_grams : 0,
                   .n_totals = 2 * outputs,
                   .unit_weights = linear && !observed.weights,
                   .presence = observed.weights,
                   .rule = rule});
}

void describe(const Family& family, const double* y, const double* eta, size_t n, double* out) {
  double some_y[kTileRows], some_eta[kTileRows], described[kDescribed * kTileRows];
  for (size_t first = 0; first < n; first += kTileRows) {
    const size_t count = std::min(kTileRows, n - first), stride = round_up(count, 8);
    const Rows rows{first, count, nullptr, nullptr, nullptr, nullptr};
    simd::kernels<FamilyKernels>().describe(family, padded(y, rows, some_y),
                                            padded(eta, rows, some_eta), stride, described);
    for (size_t k = 0; k < kDescribed; ++k)
      std::copy_n(described + k * stride, count, out + k * n + first);
  }
}

}  // namespace classica::linear
