#include "core/distance/pairwise.h"

#include <numeric>

#include "core/runtime/errors.h"
#include "core/simd/dispatch.h"

namespace classica {

void RowBlock::load(PointsView points, std::span<const int32_t> rows) {
  values_.resize(rows.size() * points.columns);
  pointers_.resize(rows.size());
  for (size_t i = 0; i < rows.size(); ++i) {
    points.read(rows[i], &values_[i * points.columns]);
    pointers_[i] = &values_[i * points.columns];
  }
}

Panels<double> pack_rows(const Context& context, PointsView points, std::span<const int32_t> rows) {
  return points.visit([&](const auto* values) {
    return Panels<double>(context, rows.size(), points.columns,
                          [&](size_t i, size_t j) { return values[rows[i] * points.columns + j]; });
  });
}

void pack_range(PointsView points, size_t begin, size_t end, Panels<double>& panels) {
  for (size_t i = begin; i < end; ++i) {
    points.read(i, &panels.at(i - begin, 0), kPanelWidth<double>);
  }
}

Buffer<double> pairwise_distances(const Context& context, PointsView many, PointsView few,
                                  Metric metric) {
  require(many.columns == few.columns, "the points differ in their number of columns");
  const Panels<double> panels = pack_rows(context, few, all_rows(few.rows));
  const size_t stride = panels.padded_points();
  const size_t chunk = std::clamp<size_t>((size_t{1} << 16) / (stride + few.columns), 6, 384);
  const std::vector<int32_t> first_rows = all_rows(chunk);
  Buffer<double> distances(many.rows * few.rows);
  std::vector<RowBlock> blocks(context.threads());
  std::vector<Buffer<double>> reduced(context.threads());
  parallel_chunks(context, many.rows, chunk, [&](size_t begin, size_t end, int worker) {
    RowBlock& block = blocks[worker];
    block.load(many.slice(begin, end), std::span(first_rows).first(end - begin));
    reduced[worker].resize(block.size() * stride);
    simd::kernels<PairwiseKernels>().reduced_block(metric.p, block.rows(), block.size(),
                                                   panels.view(), 0, few.rows,
                                                   reduced[worker].data(), stride);
    for (size_t i = begin; i < end; ++i) {
      const double* row = &reduced[worker][(i - begin) * stride];
      for (size_t j = 0; j < few.rows; ++j) distances[i * few.rows + j] = metric.distance(row[j]);
    }
  });
  return distances;
}

std::vector<int32_t> all_rows(size_t n) {
  std::vector<int32_t> rows(n);
  std::iota(rows.begin(), rows.end(), 0);
  return rows;
}

}  // namespace classica
