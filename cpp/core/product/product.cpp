#include "core/product/product.h"

#include <algorithm>

#include "core/runtime/buffer.h"
#include "core/runtime/errors.h"
#include "core/runtime/parallel.h"
#include "core/simd/dispatch.h"

namespace classica::product {
namespace {

constexpr size_t kDepth = 128;   // rows of the right matrix that are packed at once
constexpr size_t kHeight = 192;  // the most rows in a band
constexpr size_t kPiece = 48;    // rows that go to the sink at once

template <class T>
MatrixView<T> part_of(const MatrixView<T>& whole, size_t row, size_t rows, size_t column,
                      size_t columns) {
  return {whole.row(row) + static_cast<ptrdiff_t>(column) * whole.column_stride, rows, columns,
          whole.row_stride, whole.column_stride};
}

// One thread's work on a band of the result's rows.
template <class T>
class Band {
 public:
  void load(std::span<const Term<T>> terms, size_t first_row, size_t rows) {
    terms_ = terms;
    first_row_ = first_row;
    rows_ = rows;
    lefts_.clear();
    size_t size = 0;
    for (const Term<T>& term : terms) size += rows * packed_stride(term);
    if (packed_lefts_.size() < size) packed_lefts_ = Buffer<T>(size);
    T* next = packed_lefts_.data();
    for (const Term<T>& term : terms) {
      MatrixView<T> left = part_of(term.left, first_row, rows, 0, term.left.columns);
      if (const size_t stride = packed_stride(term)) {
        kernels_.pack(left, term.shift, 1, {next, stride, kPanelWidth<T>});
        left = {next, rows, left.columns, static_cast<ptrdiff_t>(stride)};
        next += rows * stride;
      }
      lefts_.push_back(left);
    }
  }

  void multiply(size_t first_column, size_t columns, const Sink<T>& sink) {
    for (size_t t = 0; t < terms_.size(); ++t) {
      const MatrixView<T>&left = lefts_[t], &right = terms_[t].right;
      for (size_t k = 0; k < right.rows; k += kDepth) {
        const size_t depth = std::min(kDepth, right.rows - k);
        kernels_.pack(part_of(right, k, depth, first_column, columns), nullptr, terms_[t].factor,
                      {strip_.data(), kPanelWidth<T>, depth * kPanelWidth<T>});
        const bool is_last = t + 1 == terms_.size() && k + depth == right.rows;
        for (size_t row = 0; row < rows_; row += kPiece) {
          const size_t count = std::min(kPiece, rows_ - row);
          T* block = sums_.data() + row * kStrip<T>;
          kernels_.multiply(left.row(row) + k, left.row_stride, count, {strip_.data(), depth},
                            columns, t + k > 0, block);
          if (is_last) sink({block, first_row_ + row, count, first_column, columns});
        }
      }
    }
  }

 private:
  // Zero if the rows can be read in place. An odd number of cache lines spreads them over the sets.
  static size_t packed_stride(const Term<T>& term) {
    if (!term.shift && term.left.column_stride == 1) return 0;
    return (ceil_div(term.left.columns, kPanelWidth<T>) | 1) * kPanelWidth<T>;
  }

  const Kernels<T>& kernels_ = simd::kernels<Kernels<T>>();
  std::span<const Term<T>> terms_;
  size_t first_row_ = 0, rows_ = 0;
  std::vector<MatrixView<T>> lefts_;
  Buffer<T> packed_lefts_;
  Buffer<T> strip_ = Buffer<T>(kDepth * kStrip<T>), sums_ = Buffer<T>(kHeight * kStrip<T>);
};

}  // namespace

template <class T>
void for_each_block(const Context& context, std::span<const Term<T>> terms, const Sink<T>& sink) {
  require(!terms.empty(), "expected a product");
  const size_t rows = terms[0].left.rows, columns = terms[0].right.columns;
  size_t depth = 0;
  for (const Term<T>& term : terms) {
    require(term.left.rows == rows && term.right.columns == columns &&
                term.left.columns == term.right.rows && term.right.rows > 0,
            "the shapes of the matrices disagree");
    depth += term.right.rows;
  }
  if (rows == 0 || columns == 0) return;

  // The sink and the packing cost about as much as a few more products.
  constexpr size_t kSmallWork = 1 << 19;
  const size_t strips = ceil_div(columns, kStrip<T>), row_work = (depth + 16) * strips * kStrip<T>;
  const size_t threads =
      std::clamp<size_t>((rows + 8) * row_work / kSmallWork, 1, context.threads());
  // A band's rows of the left matrix stay in the second cache. Few rows are split by strips first,
  // since each band packs the right matrix anew.
  const size_t tallest = std::clamp<size_t>((320 << 10) / (depth * sizeof(T)), kPiece, kHeight);
  size_t bands = ceil_div(rows, tallest);
  const size_t groups = bands < threads ? std::min(strips, threads) : 1;
  bands = round_up(bands, ceil_div(threads, groups));
  const size_t height = round_up(ceil_div(rows, bands), 6);
  const size_t chunk =
      threads == 1 ? rows : height * std::max<size_t>(1, kSmallWork / (height * row_work));

  parallel_for(context, ceil_div(rows, chunk) * groups, [&](size_t task, int) {
    thread_local Band<T> band;
    const size_t group = task % groups, begin = task / groups * chunk;
    for (size_t row = begin; row < std::min(rows, begin + chunk); row += height) {
      // Only between bands: a signal handler may itself use this thread's scratch.
      if (row > begin) context.checkpoint();
      band.load(terms, row, std::min(height, rows - row));
      for (size_t s = strips * group / groups; s < strips * (group + 1) / groups; ++s) {
        band.multiply(s * kStrip<T>, std::min(kStrip<T>, columns - s * kStrip<T>), sink);
      }
    }
  });
}

template <class T>
void multiply(const Context& context, const Term<T>& term, T* out) {
  const auto store = simd::kernels<Kernels<T>>().store;
  for_each_block<T>(context, {&term, 1},
                    [&](const Block<T>& block) { store(block, out, term.right.columns); });
}

template void for_each_block(const Context&, std::span<const Term<float>>, const Sink<float>&);
template void for_each_block(const Context&, std::span<const Term<double>>, const Sink<double>&);
template void multiply(const Context&, const Term<float>&, float*);
template void multiply(const Context&, const Term<double>&, double*);

}  // namespace classica::product
