#pragma once

#include <span>

#include "core/data/features.h"
#include "core/runtime/buffer.h"

namespace classica::tree {

// Rows laid out for the walker. Feature j is in cell j + 1, as a number or as the bits of its level
// code. Cell 0, which leaves test, is below everything, so that a walk stays in its leaf.
class RowBlock {
 public:
  // Only the `used` features of a dense table are read.
  RowBlock(const Features& features, std::span<const uint32_t> used)
      : features_(features), used_(used), stride_(features.n_columns() + 1) {}

  // How many rows make a block that stays in the cache.
  static size_t capacity(size_t n_columns);

  void load(size_t begin, size_t end);

  const double* row(size_t i) const { return cells_.data() + i * stride_; }
  double* row(size_t i) { return cells_.data() + i * stride_; }
  bool has_missing() const { return has_missing_; }

  static double cell_for(double value, int32_t n_levels);

 private:
  void load_dense(size_t begin, size_t end);
  void load_sparse(size_t begin, size_t end);

  const Features& features_;
  std::span<const uint32_t> used_;
  size_t stride_;
  Buffer<double> cells_;
  size_t begin_ = 0, end_ = 0;
  bool has_missing_ = false;
};

}  // namespace classica::tree
