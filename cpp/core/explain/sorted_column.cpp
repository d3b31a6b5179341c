#include "core/explain/sorted_column.h"

#include <algorithm>
#include <bit>
#include <cmath>

namespace classica::explain {

void SortedColumn::load(const tree::RowBlock& block, size_t n_rows, uint32_t feature,
                        bool is_categorical) {
  struct Entry {
    double key;
    size_t row;
  };
  std::array<Entry, kBlockRows> entries;
  size_t n_entries = 0;
  missing_ = 0;
  for (size_t i = 0; i < n_rows; ++i) {
    const double cell = block.row(i)[feature + 1];
    if (std::isnan(cell)) {
      missing_ |= uint64_t{1} << i;
    } else {
      entries[n_entries++] = {
          is_categorical ? static_cast<double>(std::bit_cast<int64_t>(cell)) : cell, i};
    }
  }
  std::sort(entries.data(), entries.data() + n_entries,
            [](const Entry& a, const Entry& b) { return a.key < b.key; });
  from_.fill(0);
  cells_[0] = 0;  // if all are missing, no row has this cell
  n_cells_ = 1;
  for (size_t k = 0; k < n_entries; ++k) {
    n_cells_ += k > 0 && entries[k].key != entries[k - 1].key;
    cells_[n_cells_ - 1] = block.row(entries[k].row)[feature + 1];
    from_[n_cells_ - 1] |= uint64_t{1} << entries[k].row;
  }
  for (size_t k = n_cells_; k-- > 0;) from_[k] |= from_[k + 1];
}

}  // namespace classica::explain
