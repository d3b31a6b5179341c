#pragma once

#include <span>
#include <vector>

#include "core/runtime/context.h"
#include "core/svm/rows.h"

namespace classica::svm {

struct ColumnStats {
  std::vector<double> mean;
  std::vector<double> variance;  // exactly 0 for a constant column
  std::vector<double> density;   // the share of the weight that is in non-zero values
};

// One pass over some rows. `weights` has one positive value for each of them, or is null.
ColumnStats column_stats(const Context& context, const Rows& rows, std::span<const int32_t> which,
                         const double* weights);

// Adds up add(begin, end, sums) over ranges that cover [0, n), into `width` sums that start at
// zero. `work` is the cost of one item. The ranges don't depend on the thread count.
using RangeSum = std::function<void(size_t begin, size_t end, double* sums)>;
std::vector<double> sum_over_ranges(const Context& context, size_t n, size_t work, size_t width,
                                    const RangeSum& add);

}  // namespace classica::svm
