#include "core/svm/linear/design.h"

#include "core/linear/tile.h"
#include "core/runtime/buffer.h"
#include "core/runtime/parallel.h"
#include "core/simd/dispatch.h"
#include "core/svm/row_kernels.h"

namespace classica::svm {

Design::Design(const Context& context, const Rows& rows, const ColumnStats& stats,
               bool has_intercept)
    : context(context), rows(rows), has_intercept(has_intercept), stats_(stats) {}

void Design::multiply(std::span<const int32_t> which, const double* coefs, double* out) const {
  Buffer<double> padded(padded_columns(columns()), 0.0);
  double offset = has_intercept ? coefs[columns()] : 0;
  for (size_t j = 0; j < columns(); ++j) {
    padded[j] = coefs[j];
    offset -= coefs[j] * center(j);
  }
  const size_t chunk = (1 << 17) / (rows.row_length() + 4) + 16;
  parallel_chunks(context, which.size(), chunk, [&](size_t begin, size_t end, int) {
    simd::kernels<RowKernels>().multiply(rows, &which[begin], end - begin, padded.data(),
                                         out + begin);
    for (size_t k = begin; k < end; ++k) out[k] += offset;
  });
}

std::vector<double> Design::sum_rows(std::span<const int32_t> which, const double* factors) const {
  const size_t stride = padded_columns(columns());
  const auto add = [&](size_t begin, size_t end, double* sums) {
    simd::kernels<RowKernels>().add_rows(rows, &which[begin], factors + begin, end - begin, sums);
    double total = 0;
    for (size_t k = begin; k < end; ++k) total += factors[k];
    sums[stride] += total;
  };
  auto sums = sum_over_ranges(context, which.size(), rows.row_length(), stride + 1, add);
  const double total = has_intercept ? sums[stride] : 0;
  for (size_t j = 0; j < columns(); ++j) sums[j] = spread(j) > 0 ? sums[j] - total * center(j) : 0;
  sums.resize(width());
  sums.back() = total;
  return sums;
}

std::vector<double> Design::gram(std::span<const int32_t> which, const double* weights) const {
  constexpr size_t kPanel = linear::kPanel<double>, kRows = 128,
                   kPanelStride = (kRows + 1) * kPanel;
  const auto& kernels = simd::kernels<linear::TileKernels<double>>();
  const size_t stride = gram_stride();
  // What a row of zeros becomes.
  Buffer<double> zero_row(stride, 0.0);
  for (size_t j = 0; j < columns(); ++j) zero_row[j] = -center(j);
  zero_row[columns()] = has_intercept;

  const auto add = [&](size_t begin, size_t end, double* gram) {
    Buffer<double> values(stride / kPanel * kPanelStride), weighted(values.size());
    for (size_t first = begin; first < end; first += kRows) {
      const linear::DenseTile<double> tile{values.data(), std::min(kRows, end - first), width(),
                                           kPanelStride};
      simd::kernels<RowKernels>().gather(rows, &which[first], tile.rows, zero_row.data(), stride,
                                         kPanelStride, values.data());
      linear::Upcoming none;
      kernels.weigh(tile, weights + first, weighted.data());
      kernels.add_gram(tile, weighted.data(), gram, stride, none);
    }
  };
  return sum_over_ranges(context, which.size(), stride * (stride / 16 + 2), stride * stride, add);
}

}  // namespace classica::svm
