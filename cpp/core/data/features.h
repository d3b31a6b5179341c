#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

namespace classica {

// Strided float32 or float64 values owned by the caller.
struct ColumnView {
  const void* data = nullptr;
  ptrdiff_t stride = 1;  // in elements
  bool is_float32 = false;

  double operator[](size_t i) const {
    const ptrdiff_t at = static_cast<ptrdiff_t>(i) * stride;
    return is_float32 ? static_cast<const float*>(data)[at] : static_cast<const double*>(data)[at];
  }

  // Copies n values from `begin` on to out[0], out[step], ...
  void read(size_t begin, size_t n, double* out, size_t step = 1) const {
    const auto copy = [&](const auto* values) {
      values += static_cast<ptrdiff_t>(begin) * stride;
      for (size_t i = 0; i < n; ++i) out[i * step] = values[static_cast<ptrdiff_t>(i) * stride];
    };
    is_float32 ? copy(static_cast<const float*>(data)) : copy(static_cast<const double*>(data));
  }
};

// A table as the tree models read it: columns of mixed types, or a CSR matrix. NaN is missing.
struct Features {
  size_t n_rows = 0;
  // For each column, its number of levels if it is categorical, else 0.
  std::span<const int32_t> n_levels;
  std::vector<ColumnView> columns;

  ColumnView sparse_values;
  const int32_t* sparse_columns = nullptr;
  const int64_t* sparse_starts = nullptr;

  size_t n_columns() const { return n_levels.size(); }
  bool is_sparse() const { return sparse_starts != nullptr; }
};

// A categorical value as a code. Anything that is not a level gets the code n_levels: missing.
inline int32_t level_code(double value, int32_t n_levels) {
  return value >= 0 && value < n_levels ? static_cast<int32_t>(value) : n_levels;
}

// The stored entries of a sparse table, by column.
class SparseColumns {
 public:
  explicit SparseColumns(const Features& features);

  std::span<const uint32_t> rows(size_t j) const {
    return {rows_.data() + starts_[j], rows_.data() + starts_[j + 1]};
  }
  std::span<const double> values(size_t j) const {
    return {values_.data() + starts_[j], values_.data() + starts_[j + 1]};
  }

 private:
  std::vector<size_t> starts_;
  std::vector<uint32_t> rows_;
  std::vector<double> values_;
};

}  // namespace classica
