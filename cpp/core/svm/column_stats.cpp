#include "core/svm/column_stats.h"

#include "core/runtime/buffer.h"
#include "core/runtime/parallel.h"
#include "core/simd/dispatch.h"
#include "core/svm/row_kernels.h"

namespace classica::svm {

std::vector<double> sum_over_ranges(const Context& context, size_t n, size_t work, size_t width,
                                    const RangeSum& add) {
  // Each part has its own sums, so it must do far more work than they cost, in bounded memory.
  const size_t affordable = std::min(n * work / (8 * width + 100'000), (1 << 23) / width);
  const size_t parts = std::clamp<size_t>(affordable / 2 * 2, 1, 32);
  const size_t stride = round_up(width, 8), slice = (1 << 24) / (work + 1) + 256;
  Buffer<double> sums(parts * stride);
  parallel_for(context, parts, [&](size_t part, int) {
    std::fill_n(&sums[part * stride], stride, 0.0);
    const size_t end = n * (part + 1) / parts;
    for (size_t begin = n * part / parts; begin < end; begin += slice) {
      context.checkpoint();
      add(begin, std::min(begin + slice, end), &sums[part * stride]);
    }
  });
  std::vector<double> total(sums.begin(), sums.begin() + width);
  for (size_t part = 1; part < parts; ++part) {
    for (size_t j = 0; j < width; ++j) total[j] += sums[part * stride + j];
  }
  return total;
}

ColumnStats column_stats(const Context& context, const Rows& rows, std::span<const int32_t> which,
                         const double* weights) {
  require(!which.empty(), "no row has a positive weight");
  // Measuring from a real row keeps offsets out of the squares, and constants exact.
  const size_t d = rows.columns, stride = padded_columns(d);
  Buffer<double> origin(stride, 0.0);
  size_t anchor = 0;
  for (size_t i = 1; weights && i < which.size(); ++i) {
    if (weights[i] > weights[anchor]) anchor = i;
  }
  rows.for_each(which[anchor], [&](size_t j, double x) { origin[j] = x; });
  const auto add = [&](size_t begin, size_t end, double* sums) {
    simd::kernels<RowKernels>().add_moments(
        rows, &which[begin], weights ? weights + begin : nullptr, end - begin, origin.data(), sums);
  };
  const auto sums =
      sum_over_ranges(context, which.size(), 3 * rows.row_length(), 3 * stride + 1, add);

  ColumnStats stats{std::vector<double>(d), std::vector<double>(d), std::vector<double>(d)};
  const double total = sums.back();
  for (size_t j = 0; j < d; ++j) {
    const double* moments = &sums[rows.is_sparse() ? 3 * j : j];
    const size_t step = rows.is_sparse() ? 1 : stride;
    // A full column's weight was summed in the same order as the total, so the two are equal.
    const double nonzero = moments[2 * step], skipped = rows.is_sparse() ? total - nonzero : 0;
    const double shift = (moments[0] - skipped * origin[j]) / total;
    const double square = (moments[step] + skipped * origin[j] * origin[j]) / total;
    stats.mean[j] = origin[j] + shift;
    stats.variance[j] = std::max(square - shift * shift, 0.0);
    stats.density[j] = nonzero / total;
    require(square < 1e290, "X has values too large to square. Divide them by a constant.");
  }
  return stats;
}

}  // namespace classica::svm
