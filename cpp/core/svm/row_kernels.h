#pragma once

#include "core/svm/rows.h"

namespace classica::svm {

// Arrays with a value for each column are aligned, and padded with zeros to this length.
static constexpr size_t padded_columns(size_t columns) { return (columns + 7) / 8 * 8; }

// The signed multiplier of a row with residual r and cost c, for every loss of the linear SVMs:
//
//   s |c| clip(steepness (s r - epsilon), 0, cap), where s is the sign of c if one_sided, else of r
//
// It is minus the loss's derivative in the score.
struct Ramp {
  double steepness, cap, epsilon;
  bool one_sided;
};

// The sum of the losses at residual - step * direction, and its derivatives in the step.
struct LossAlong {
  double value, slope, curvature;
};

// Each works on the n rows in `which`.
struct RowKernels {
  // out[k] = row . coefs
  void (*multiply)(const Rows& rows, const int32_t* which, size_t n, const double* coefs,
                   double* out);
  // sums += factors[k] * row
  void (*add_rows)(const Rows& rows, const int32_t* which, const double* factors, size_t n,
                   double* sums);
  // Adds the weighted sums of x - origin, of its square and of x != 0, and last the total weight.
  // Dense: three padded arrays. Sparse: three values a column, over the non-zero values only.
  void (*add_moments)(const Rows& rows, const int32_t* which, const double* weights, size_t n,
                      const double* origin, double* sums);
  // Writes row + shift, `width` values with padding, in panels of 8 columns by n rows.
  void (*gather)(const Rows& rows, const int32_t* which, size_t n, const double* shift,
                 size_t width, size_t panel_stride, double* out);

  // These two take aligned arrays, with n a multiple of 8.
  LossAlong (*loss_along)(const Ramp& ramp, const double* costs, const double* residuals,
                          const double* direction, double step, size_t n);
  // `curved` is |c| where the ramp is rising, else 0.
  void (*multipliers)(const Ramp& ramp, const double* costs, const double* residuals, size_t n,
                      double* multipliers, double* curved);
};

}  // namespace classica::svm
