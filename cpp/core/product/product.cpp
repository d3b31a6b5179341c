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
  void load(const Term<T>& term, size_t first_row, size_t rows) {
    first_row_ = first_row;
    const size_t depth = term.left.columns;
    left_ = part_of(term.left, first_row, rows, 0, depth);
    upcoming_ = {};
    if (term.shift && left_.column_stride == 1 && left_.row_stride == ptrdiff_t(depth)) {
      const size_t next = first_row + rows, count = std::min(rows, term.left.rows - next);
      upcoming_ = {reinterpret_cast<const char*>(term.left.row(next)),
                   count * depth / kPanelWidth<T>,
                   ceil_div(std::min(depth, kDepth), kPanelWidth<T>)};
    }
    if (!term.shift && !term.scale && left_.column_stride == 1) return;
    // An odd number of cache lines spreads the rows over the sets.
    const size_t stride = (ceil_div(depth, kPanelWidth<T>) | 1) * kPanelWidth<T>;
    T* packed = room_for(packed_left_, rows * stride);
    kernels_.pack(left_, term.shift, term.scale, {packed, stride, kPanelWidth<T>});
    left_ = {packed, rows, depth, static_cast<ptrdiff_t>(stride)};
  }

  void multiply(const MatrixView<T>& right, size_t first_column, const Sink<T>& sink) {
    const size_t columns = std::min(kStrip<T>, right.columns - first_column);
    const size_t step = ceil_div(right.rows, ceil_div(right.rows, kDepth));
    for (size_t k = 0; k < right.rows; k += step) {
      const size_t depth = std::min(step, right.rows - k);
      kernels_.pack(part_of(right, k, depth, first_column, columns), nullptr, nullptr,
                    {strip_.data(), kPanelWidth<T>, depth * kPanelWidth<T>});
      for (size_t row = 0; row < left_.rows; row += kPiece) {
        const size_t count = std::min(kPiece, left_.rows - row);
        // In a single pass, no sums need to be kept.
        T* block = sums_.data() + (depth == right.rows ? 0 : row * kStrip<T>);
        kernels_.multiply(part_of(left_, row, count, k, depth), {strip_.data(), depth}, columns,
                          k > 0, block, upcoming_);
        if (k + depth == right.rows) sink({block, first_row_ + row, count, first_column, columns});
      }
    }
  }

 private:
  const Kernels<T>& kernels_ = simd::kernels<Kernels<T>>();
  size_t first_row_ = 0;
  MatrixView<T> left_;
  Upcoming upcoming_;
  Buffer<T> packed_left_;
  Buffer<T> strip_ = Buffer<T>(kDepth * kStrip<T>), sums_ = Buffer<T>(kHeight * kStrip<T>);
};

constexpr size_t kMostTransposed = 16;

// Whether the result has so few columns that its rows should fill the lanes.
template <class T>
bool is_narrow(const Term<T>& term) {
  const size_t depth = term.left.columns, columns = term.right.columns;
  if (term.scale || depth != term.right.rows || depth == 0 || term.left.rows < 64) return false;
  return term.left.row_stride == 1 ? depth <= kDepth && columns <= 16
                                   : depth <= kMostTransposed && 2 * columns <= kPanelWidth<T>;
}

template <class T>
void multiply_narrow(const Context& context, const Term<T>& term, T* out) {
  constexpr size_t kRows = 128, kStride = kRows + kPanelWidth<T>;
  const auto& kernels = simd::kernels<Kernels<T>>();
  const size_t depth = term.left.columns, chunk = round_up((1 << 15) / depth, kRows);
  parallel_chunks(context, term.left.rows, chunk, [&](size_t begin, size_t end, int) {
    alignas(64) T by_columns[kMostTransposed * kStride];
    for (size_t row = begin; row < end; row += kRows) {
      MatrixView<T> left = part_of(term.left, row, std::min(kRows, end - row), 0, depth);
      if (left.row_stride != 1) {
        kernels.pack(transposed(left), nullptr, nullptr, {by_columns, kStride, kPanelWidth<T>});
        left = {by_columns, left.rows, depth, 1, kStride};
      }
      kernels.multiply_columns({left, term.right, term.shift}, out + row * term.right.columns);
    }
  });
}

}  // namespace

template <class T>
void for_each_block(const Context& context, const Term<T>& term, const Sink<T>& sink) {
  const size_t rows = term.left.rows, depth = term.right.rows, columns = term.right.columns;
  require(term.left.columns == depth && depth > 0, "the shapes of the matrices disagree");
  if (rows == 0 || columns == 0) return;

  // Below this many products for each thread, moving the operands between caches costs more than
  // it saves. The sink and the packing count as a few more products.
  constexpr size_t kSmallWork = (1 << 23) / sizeof(T);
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
      threads == 1 ? rows
                   : height * std::clamp<size_t>(ceil_div(rows, height) / (8 * threads), 1, 32);

  parallel_for(context, ceil_div(rows, chunk) * groups, [&](size_t task, int) {
    thread_local Band<T> band;
    const size_t group = task % groups, begin = task / groups * chunk;
    for (size_t row = begin; row < std::min(rows, begin + chunk); row += height) {
      // Only between bands: a signal handler may itself use this thread's scratch.
      if (row > begin) context.checkpoint();
      band.load(term, row, std::min(height, rows - row));
      for (size_t s = strips * group / groups; s < strips * (group + 1) / groups; ++s) {
        band.multiply(term.right, s * kStrip<T>, sink);
      }
    }
  });
}

template <class T>
void multiply(const Context& context, const Term<T>& term, T* out) {
  if (is_narrow(term)) return multiply_narrow(context, term, out);
  const auto store = simd::kernels<Kernels<T>>().store;
  for_each_block<T>(context, term,
                    [&](const Block<T>& block) { store(block, out, term.right.columns); });
}

template void for_each_block(const Context&, const Term<float>&, const Sink<float>&);
template void for_each_block(const Context&, const Term<double>&, const Sink<double>&);
template void multiply(const Context&, const Term<float>&, float*);
template void multiply(const Context&, const Term<double>&, double*);

}  // namespace classica::product
