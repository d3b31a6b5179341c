#pragma once

#include <memory>
#include <vector>

#include "core/data/matrix.h"
#include "core/linear/splines.h"
#include "core/linear/tile.h"
#include "core/runtime/buffer.h"

namespace classica::linear {

// Where a block writes: row r's entries go to next[r] and on, and it advances next[r].
struct EntryWriter {
  int64_t* next;
  int32_t* indices;
  double* values;
  int32_t first_index;  // of the block's first column
};

// Columns of which few are non-zero in any row: a factor, a sparse matrix, a spline basis.
class Block {
 public:
  virtual ~Block() = default;
  virtual size_t width() const = 0;
  // Adds each row's number of entries to counts[0], ..., counts[rows - 1].
  virtual void count(size_t first_row, size_t rows, int64_t* counts) const = 0;
  // Writes that many entries for each row, with increasing indices below first_index + width().
  virtual void write(size_t first_row, size_t rows, const EntryWriter& out) const = 0;
  // The rows as entries, if the block holds them in that form; else null pointers.
  virtual Entries in_place(size_t /*first_row*/) const { return {}; }
};

// One column for each level, and a last one for any other code (NaN). A row's entry is its value
// in `factor`, or 1 if that is null.
std::unique_ptr<Block> coded_block(DenseColumn codes, size_t levels, const double* factor);

template <class T>
std::unique_ptr<Block> sparse_block(SparseView<T> matrix);

// A matrix that is never formed. Its columns are a constant 1, the dense columns less their shift,
// the splines, and then the blocks. The caller owns the data.
class Design {
 public:
  Design(size_t rows, std::vector<DenseColumn> dense, std::vector<std::unique_ptr<Block>> blocks,
         std::vector<Spline> splines);

  size_t rows() const { return rows_; }
  size_t dense_width() const { return dense_.size(); }
  size_t first_block_column() const { return first_block_column_; }
  const std::vector<Spline>& splines() const { return splines_; }
  size_t width() const { return width_; }
  const std::vector<std::unique_ptr<Block>>& blocks() const { return blocks_; }
  DenseColumns dense() const { return {dense_.data(), shift_.data(), dense_.size(), row_major_}; }

  double dense_value(size_t row, size_t column) const;  // before the shift
  void set_shift(const double* shift);
  // Each dense column's median over some rows. It is a value of the column, so that a constant
  // column shifts to exact zeros, and it is about a standard deviation from the mean at most.
  std::vector<double> medians(const int64_t* rows, size_t count) const;
  // Some dense columns, shifted, as count x rows.
  Buffer<double> columns(const int64_t* positions, size_t count) const;
  // The memory of these rows' dense values, if it is one piece.
  Upcoming memory_of(size_t first_row, size_t rows) const;

 private:
  size_t rows_, width_, first_block_column_ = 0;
  std::vector<DenseColumn> dense_;
  std::vector<double> shift_;
  std::vector<std::unique_ptr<Block>> blocks_;
  std::vector<Spline> splines_;
  bool row_major_;
};

// Gathers the blocks' entries. Index 0 is the design's first block column.
class EntryReader {
 public:
  // Valid until the next call.
  Entries read(const Design& design, size_t first_row, size_t rows);

 private:
  Buffer<int64_t> starts_;
  Buffer<int32_t> indices_;
  Buffer<double> values_;
};

}  // namespace classica::linear
