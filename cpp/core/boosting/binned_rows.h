#pragma once

#include <span>
#include <vector>

#include "core/boosting/bins.h"
#include "core/runtime/buffer.h"

namespace classica::boosting {

// The bins of some examples, by feature.
class BinnedRows {
 public:
  struct Column {
    const uint8_t* bins = nullptr;  // by row; null if the column is sparse
    // A sparse column lists the rows outside the bin of zero.
    std::vector<uint32_t> rows;
    std::vector<uint8_t> entries;
    uint8_t zero_bin = 0;
    bool has_missing = false;
  };

  BinnedRows(const Context& context, const Examples& examples, const SparseColumns* sparse,
             std::span<const Feature> features, bool is_training);

  size_t size() const { return n_rows_; }
  const Column& column(size_t feature) const { return columns_[feature]; }

  // The bins of the rows from `begin` to `end`. A sparse column is written out in `scratch`.
  const uint8_t* bins(size_t feature, size_t begin, size_t end, Buffer<uint8_t>& scratch) const;

 private:
  void bin_dense(const Context& context, const Examples& examples,
                 std::span<const Feature> features, bool is_training);
  void bin_sparse(const Context& context, const Examples& examples, const SparseColumns& table,
                  std::span<const Feature> features);

  size_t n_rows_, stride_;
  std::vector<Column> columns_;
  Buffer<uint8_t> bytes_;
};

}  // namespace classica::boosting
