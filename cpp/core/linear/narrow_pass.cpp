#include "core/linear/narrow_pass.h"

#include <algorithm>
#include <bit>
#include <numeric>

#include "core/runtime/parallel.h"
#include "core/simd/dispatch.h"

namespace classica::linear {
namespace {

constexpr size_t kMostColumns = 26, kHeight = 128;

// The lower triangle of the cross-products of the constant, the design's columns and `targets`.
void sum_rows(const Context& context, const Design& design, const DenseColumns& targets,
              size_t begin, size_t end, double* sums) {
  const auto& kernels = simd::kernels<ColumnKernels>();
  const size_t columns = design.width() + targets.count, stride = kHeight + 8;
  Buffer<double> tile((columns + 8) * stride, 0.0), lanes(8 * triangle(columns + 3), 0.0);
  std::fill_n(tile.data(), kHeight, 1.0);
  for (size_t first = begin, step = 1; first < end; first += kHeight, ++step) {
    if (step % 256 == 0) context.checkpoint();
    const size_t rows = std::min(kHeight, end - first);
    if (rows < kHeight) {
      std::ranges::fill(tile, 0.0);
      std::fill_n(tile.data(), rows, 1.0);
    }
    kernels.load(design.dense(), first, rows, &tile[stride], stride);
    kernels.load(targets, first, rows, &tile[design.width() * stride], stride);
    kernels.add_dots(tile.data(), rows, columns, stride, lanes.data(),
                     design.memory_of(first + kHeight, kHeight));
  }
  for (size_t i = 0; i < triangle(columns); ++i) {
    sums[i] = std::accumulate(&lanes[8 * i], &lanes[8 * i + 8], 0.0);
  }
}

}  // namespace

bool suits_narrow_pass(const Design& design, const double* coefs, size_t outputs) {
  const size_t width = design.width();
  if (width != 1 + design.dense_width() || width + outputs > kMostColumns) return false;
  for (size_t i = 0; i < outputs * width; ++i) {
    if (i % width != 0 && coefs[i] != 0) return false;
  }
  return true;
}

Sums run_narrow_pass(const Context& context, const Design& design, const double* y,
                     const double* coefs, size_t outputs) {
  const size_t n = design.rows(), width = design.width(), size = triangle(width + outputs);
  std::vector<DenseColumn> columns(outputs);
  Buffer<double> intercepts(outputs);
  for (size_t k = 0; k < outputs; ++k) {
    columns[k] = {y + k * n, 1, false};
    intercepts[k] = coefs[k * width];
  }
  const DenseColumns targets{columns.data(), intercepts.data(), outputs, false};

  const size_t n_chunks = std::bit_floor(std::clamp<size_t>(n / 6000, 1, 64));
  const size_t height = round_up(std::max<size_t>(ceil_div(n, n_chunks), 1), kHeight);
  Buffer<double> sums(n_chunks * size, 0.0);
  parallel_chunks(context, n, height, [&](size_t begin, size_t end, int) {
    sum_rows(context, design, targets, begin, end, &sums[begin / height * size]);
  });
  for (size_t chunk = 1; chunk < n_chunks; ++chunk) {
    for (size_t i = 0; i < size; ++i) sums[i] += sums[chunk * size + i];
  }

  Sums out{Buffer<double>(2 * outputs), Buffer<double>(outputs * width),
           Buffer<double>(width * width)};
  for (size_t i = 0; i < width; ++i) {
    for (size_t j = 0; j <= i; ++j) {
      out.grams[i * width + j] = out.grams[j * width + i] = sums[triangle(i) + j];
    }
  }
  for (size_t k = 0; k < outputs; ++k) {
    const double* row = &sums[triangle(width + k)];
    std::copy_n(row, width, &out.products[k * width]);
    out.totals[k] = out.totals[outputs + k] = row[width + k];
  }
  return out;
}

}  // namespace classica::linear
