#include "core/linear/design.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <utility>

#include "core/runtime/errors.h"
#include "core/runtime/parallel.h"

namespace classica::linear {
namespace {

template <class T>
class CodedBlock final : public Block {
 public:
  CodedBlock(DenseColumn codes, size_t levels, const double* factor)
      : codes_(static_cast<const T*>(codes.data)),
        stride_(codes.stride),
        levels_(static_cast<int32_t>(levels)),
        factor_(factor) {}

  size_t width() const override { return levels_ + 1; }

  void count(size_t, size_t rows, int64_t* counts) const override {
    for (size_t r = 0; r < rows; ++r) ++counts[r];
  }

  void write(size_t first_row, size_t rows, const EntryWriter& out) const override {
    const auto [next, indices, values, first_index] = out;
    const int32_t levels = levels_;
    const ptrdiff_t stride = stride_;
    const T* codes = codes_ + static_cast<ptrdiff_t>(first_row) * stride;
    for (size_t r = 0; r < rows; ++r, codes += stride) {
      const bool known = *codes >= 0 && *codes < static_cast<T>(levels);
      const int64_t e = next[r]++;
      indices[e] = first_index + (known ? static_cast<int32_t>(*codes) : levels);
      values[e] = factor_ ? factor_[first_row + r] : 1;
    }
  }

 private:
  const T* codes_;
  ptrdiff_t stride_;
  int32_t levels_;
  const double* factor_;
};

template <class T>
class SparseBlock final : public Block {
 public:
  explicit SparseBlock(SparseView<T> matrix) : matrix_(matrix) {}

  size_t width() const override { return matrix_.columns; }

  void count(size_t first_row, size_t rows, int64_t* counts) const override {
    const int64_t* starts = matrix_.starts + first_row;
    for (size_t r = 0; r < rows; ++r) counts[r] += starts[r + 1] - starts[r];
  }

  void write(size_t first_row, size_t rows, const EntryWriter& out) const override {
    const int64_t* starts = matrix_.starts + first_row;
    for (size_t r = 0; r < rows; ++r) {
      int64_t to = out.next[r];
      for (int64_t e = starts[r]; e < starts[r + 1]; ++e, ++to) {
        out.indices[to] = out.first_index + matrix_.indices[e];
        out.values[to] = matrix_.values[e];
      }
      out.next[r] = to;
    }
  }

  Entries in_place(size_t first_row) const override {
    if constexpr (std::is_same_v<T, double>) {
      return {matrix_.starts + first_row, matrix_.indices, matrix_.values};
    }
    return {};
  }

 private:
  SparseView<T> matrix_;
};

size_t value_size(const DenseColumn& column) { return column.is_float32 ? 4 : 8; }

bool side_by_side(const std::vector<DenseColumn>& columns) {
  const auto apart = [](const DenseColumn& a, const DenseColumn& b) {
    return a.is_float32 != b.is_float32 || a.stride != b.stride ||
           static_cast<const char*>(a.data) + value_size(a) != b.data;
  };
  return columns.size() > 1 && std::ranges::adjacent_find(columns, apart) == columns.end();
}

}  // namespace

std::unique_ptr<Block> coded_block(DenseColumn codes, size_t levels, const double* factor) {
  if (codes.is_float32) return std::make_unique<CodedBlock<float>>(codes, levels, factor);
  return std::make_unique<CodedBlock<double>>(codes, levels, factor);
}

template <class T>
std::unique_ptr<Block> sparse_block(SparseView<T> matrix) {
  return std::make_unique<SparseBlock<T>>(matrix);
}
template std::unique_ptr<Block> sparse_block(SparseView<float>);
template std::unique_ptr<Block> sparse_block(SparseView<double>);

Design::Design(size_t rows, std::vector<DenseColumn> dense,
               std::vector<std::unique_ptr<Block>> blocks, std::vector<Spline> splines)
    : rows_(rows),
      width_(1 + dense.size()),
      dense_(std::move(dense)),
      shift_(round_up(dense_.size(), kPanel<float>)),
      blocks_(std::move(blocks)),
      splines_(std::move(splines)),
      row_major_(side_by_side(dense_)) {
  for (const Spline& spline : splines_) width_ += spline.width();
  first_block_column_ = width_;
  for (const auto& block : blocks_) width_ += block->width();
  require(width_ < std::numeric_limits<int32_t>::max(), "the model has too many columns");
}

double Design::dense_value(size_t row, size_t column) const {
  const auto [data, stride, is_float32] = dense_[column];
  const ptrdiff_t at = static_cast<ptrdiff_t>(row) * stride;
  return is_float32 ? static_cast<const float*>(data)[at] : static_cast<const double*>(data)[at];
}

void Design::set_shift(const double* shift) { std::copy_n(shift, dense_.size(), shift_.begin()); }

std::vector<double> Design::medians(const int64_t* rows, size_t count) const {
  std::vector<double> result(dense_.size()), sample(count);
  for (size_t j = 0; j < dense_.size() && count > 0; ++j) {
    for (size_t i = 0; i < count; ++i) {
      const double value = dense_value(rows[i], j);
      sample[i] = std::isfinite(value) ? value : 0;
    }
    std::nth_element(sample.begin(), sample.begin() + count / 2, sample.end());
    result[j] = sample[count / 2];
  }
  return result;
}

Buffer<double> Design::columns(const int64_t* positions, size_t count) const {
  Buffer<double> out(count * rows_);
  const size_t height = row_major_ ? 16 : rows_;
  for (size_t band = 0; band < rows_; band += height) {
    for (size_t k = 0; k < count; ++k) {
      const auto [data, stride, is_float32] = dense_[positions[k]];
      const auto copy = [&, step = stride, shift = shift_[positions[k]]](const auto* values) {
        for (size_t r = band; r < std::min(band + height, rows_); ++r) {
          out[k * rows_ + r] = values[static_cast<ptrdiff_t>(r) * step] - shift;
        }
      };
      is_float32 ? copy(static_cast<const float*>(data)) : copy(static_cast<const double*>(data));
    }
  }
  return out;
}

Upcoming Design::memory_of(size_t first_row, size_t rows) const {
  if (!row_major_ || dense_[0].stride <= 0 || first_row >= rows_) return {};
  const size_t row_bytes = dense_[0].stride * value_size(dense_[0]);
  const char* at = static_cast<const char*>(dense_[0].data) + first_row * row_bytes;
  return {at, at + std::min(rows, rows_ - first_row) * row_bytes};
}

Entries EntryReader::read(const Design& design, size_t first_row, size_t rows) {
  const auto& blocks = design.blocks();
  if (blocks.size() == 1) {
    if (const Entries entries = blocks[0]->in_place(first_row); entries.starts) return entries;
  }
  // Each starts_[r + 1] counts row r, is moved back to its start, and advances to its end.
  starts_.assign(rows + 1, 0);
  int64_t* next = starts_.data() + 1;
  for (const auto& block : blocks) block->count(first_row, rows, next);
  int64_t total = 0;
  for (size_t r = 0; r < rows; ++r) total += std::exchange(next[r], total);
  indices_.resize(total);
  values_.resize(total);
  EntryWriter out{next, indices_.data(), values_.data(), 0};
  for (const auto& block : blocks) {
    block->write(first_row, rows, out);
    out.first_index += static_cast<int32_t>(block->width());
  }
  return {starts_.data(), indices_.data(), values_.data()};
}

}  // namespace classica::linear
