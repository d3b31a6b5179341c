#include "core/tree/predict/row_block.h"

#include <algorithm>
#include <bit>
#include <cmath>

namespace classica::tree {

size_t RowBlock::capacity(size_t n_columns) {
  return std::max<size_t>(8, (size_t{1} << 19) / (n_columns + 1));
}

double RowBlock::cell_for(double value, int32_t n_levels) {
  return n_levels > 0 ? std::bit_cast<double>(int64_t{level_code(value, n_levels)}) : value;
}

void RowBlock::load(size_t begin, size_t end) {
  has_missing_ = false;
  features_.is_sparse() ? load_sparse(begin, end) : load_dense(begin, end);
  for (size_t i = 0; i < end - begin; ++i) row(i)[0] = -HUGE_VAL;
  begin_ = begin;
  end_ = end;
}

void RowBlock::load_dense(size_t begin, size_t end) {
  constexpr size_t kTile = 32;
  room_for(cells_, (end - begin) * stride_);
  for (size_t start = begin; start < end; start += kTile) {
    const size_t n = std::min(kTile, end - start);
    for (const uint32_t j : used_) {
      double* cells = row(start - begin) + j + 1;
      features_.columns[j].read(start, n, cells, stride_);
      if (const int32_t n_levels = features_.n_levels[j]) {
        for (size_t i = 0; i < n; ++i) cells[i * stride_] = cell_for(cells[i * stride_], n_levels);
      } else {
        for (size_t i = 0; i < n; ++i) has_missing_ |= std::isnan(cells[i * stride_]);
      }
    }
  }
}

// Costs the stored entries only: it clears those of the last block, and writes the new ones.
void RowBlock::load_sparse(size_t begin, size_t end) {
  const auto for_entries = [&](size_t first, size_t last, const auto& action) {
    for (size_t i = first; i < last; ++i) {
      for (int64_t k = features_.sparse_starts[i]; k < features_.sparse_starts[i + 1]; ++k) {
        action(row(i - first)[features_.sparse_columns[k] + 1], k);
      }
    }
  };
  for_entries(begin_, end_, [](double& cell, int64_t) { cell = 0; });
  cells_.resize(std::max(cells_.size(), (end - begin) * stride_), 0);
  for_entries(begin, end, [&](double& cell, int64_t k) {
    cell = cell_for(features_.sparse_values[k], features_.n_levels[features_.sparse_columns[k]]);
    has_missing_ |= std::isnan(cell);
  });
}

}  // namespace classica::tree
