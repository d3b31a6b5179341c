#pragma once

#include <array>

#include "core/explain/routing.h"
#include "core/tree/predict/row_block.h"
#include "core/tree/predict/walker.h"

namespace classica::explain {

// One feature's distinct values in a block of rows. A split is then settled for the whole block by
// putting a few of them to the walker's rule.
class SortedColumn {
 public:
  void load(const tree::RowBlock& block, size_t n_rows, uint32_t feature, bool is_categorical);

  // The set of rows that a split on this feature sends right.
  uint64_t right_of(const tree::Node& node, const uint32_t* sets) const {
    if (node.test & tree::Node::kCategorical) {
      uint64_t right = 0;
      for (size_t k = 0; k < n_cells_; ++k) {
        right |= (from_[k] ^ from_[k + 1]) * tree::goes_right(node, cells_[k], sets);
      }
      return right;
    }
    const auto stays_left = [&](size_t k) {
      return 1 - tree::goes_right<false, false>(node, cells_[k], sets);
    };
    size_t first = 0;
    for (size_t n = n_cells_; n > 1; n -= n / 2) first += n / 2 * stays_left(first + n / 2);
    first += stays_left(first);
    return from_[first] | missing_ * tree::goes_right<true, false>(node, NAN, sets);
  }

 private:
  std::array<double, kBlockRows> cells_;       // ascending, without NaN
  std::array<uint64_t, kBlockRows + 1> from_;  // the rows with each cell or a later one
  uint64_t missing_;
  size_t n_cells_;  // at least 1
};

}  // namespace classica::explain
