#pragma once

#include <span>
#include <vector>

#include "core/svm/column_stats.h"

namespace classica::svm {

// The rows as a linear model sees them: centred, and followed by a 1 for the intercept. Without an
// intercept they are left as they are, and followed by a 0. The rows are never copied.
class Design {
 public:
  Design(const Context& context, const Rows& rows, const ColumnStats& stats, bool has_intercept);

  size_t columns() const { return rows.columns; }
  size_t width() const { return rows.columns + 1; }
  double center(size_t j) const { return has_intercept ? stats_.mean[j] : 0; }
  // The mean square of a column as the model sees it. If it is 0, the column's weight stays 0.
  double spread(size_t j) const {
    return stats_.variance[j] + (has_intercept ? 0 : stats_.mean[j] * stats_.mean[j]);
  }

  // out[k] = (row which[k]) . coefs
  void multiply(std::span<const int32_t> which, const double* coefs, double* out) const;

  // The sum of factors[k] * (row which[k]).
  std::vector<double> sum_rows(std::span<const int32_t> which, const double* factors) const;

  // The sum of weights[k] * row * row', with rows gram_stride() apart. The lower triangle is valid.
  std::vector<double> gram(std::span<const int32_t> which, const double* weights) const;
  size_t gram_stride() const { return (width() + 7) / 8 * 8; }

  const Context& context;
  const Rows rows;
  const bool has_intercept;

 private:
  const ColumnStats& stats_;
};

}  // namespace classica::svm
