#include "core/data/features.h"

#include <numeric>

namespace classica {

SparseColumns::SparseColumns(const Features& features) : starts_(features.n_columns() + 2) {
  const int64_t n_entries = features.sparse_starts[features.n_rows];
  for (int64_t k = 0; k < n_entries; ++k) ++starts_[features.sparse_columns[k] + 2];
  std::partial_sum(starts_.begin(), starts_.end(), starts_.begin());
  rows_.resize(n_entries);
  values_.resize(n_entries);
  for (size_t row = 0; row < features.n_rows; ++row) {
    for (int64_t k = features.sparse_starts[row]; k < features.sparse_starts[row + 1]; ++k) {
      const size_t at = starts_[features.sparse_columns[k] + 1]++;
      rows_[at] = static_cast<uint32_t>(row);
      values_[at] = features.sparse_values[k];
    }
  }
}

}  // namespace classica
