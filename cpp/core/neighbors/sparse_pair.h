#pragma once

#include "core/data/matrix.h"

namespace classica::neighbors {

// Calls visit(x, y) with two sparse rows' values in each column that either stores, in order.
template <class Visit>
void for_each_column(SparseView<double> left, size_t left_row, SparseView<double> right,
                     size_t right_row, Visit visit) {
  int64_t a = left.starts[left_row], b = right.starts[right_row];
  const int64_t a_end = left.starts[left_row + 1], b_end = right.starts[right_row + 1];
  while (a < a_end || b < b_end) {
    const int32_t a_column = a < a_end ? left.indices[a] : INT32_MAX;
    const int32_t b_column = b < b_end ? right.indices[b] : INT32_MAX;
    const double x = a_column <= b_column ? left.values[a++] : 0;
    const double y = b_column <= a_column ? right.values[b++] : 0;
    visit(x, y);
  }
}

}  // namespace classica::neighbors
