#pragma once

#include <cstdint>
#include <vector>

#include "core/data/features.h"
#include "core/runtime/buffer.h"
#include "core/runtime/context.h"
#include "core/tree/grow/cuts.h"

namespace classica::tree {

// One feature as codes: ranks if it is numeric, else levels.
struct RankedColumn {
  CodeColumn codes{};
  bool is_categorical = false;
  bool is_sparse = false;
  // A sparse column holds codes for these rows only, in this order. The others have zero_code.
  std::vector<uint32_t> rows;
  int32_t zero_code = 0;

  double value(int32_t code) const { return wide.empty() ? narrow[code] : wide[code]; }

  // The distinct values, in the input's own precision.
  Buffer<float> narrow;
  Buffer<double> wide;
  Buffer<uint8_t> bytes;
};

// The training features, ranked once for all trees.
class RankedFeatures {
 public:
  RankedFeatures(const Context& context, const Features& features);

  size_t n_rows() const { return n_rows_; }
  size_t n_columns() const { return columns_.size(); }
  const RankedColumn& operator[](size_t j) const { return columns_[j]; }
  bool any_sparse() const { return any_sparse_; }

 private:
  void interleave(const Context& context);

  size_t n_rows_;
  std::vector<RankedColumn> columns_;
  bool any_sparse_ = false;
  Buffer<uint8_t> interleaved_;
};

}  // namespace classica::tree
