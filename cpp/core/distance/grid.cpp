#include "core/distance/grid.h"

#include "core/distance/pairwise.h"
#include "core/runtime/prefetch.h"
#include "core/simd/dispatch.h"

namespace classica {
namespace {

double quantile(std::vector<double> values, double share) {
  const auto place = values.begin() + static_cast<ptrdiff_t>(share * (values.size() - 1));
  std::nth_element(values.begin(), place, values.end());
  return *place;
}

}  // namespace

Grid::Grid(PointsView points)
    : origin_(points.columns), slack_(std::sqrt(static_cast<double>(points.columns)) + 0.05) {
  const size_t n = std::min<size_t>(points.rows, 256), d = points.columns;
  std::vector<int32_t> sample(n);
  for (size_t i = 0; i < n; ++i) sample[i] = static_cast<int32_t>(i * points.rows / n);

  // Three times, move to the mean of the nearer three quarters of the sample.
  std::vector<double> squares(n), row(d), sum(d);
  points.read(sample[n / 2], origin_.data());
  for (int pass = 0;; ++pass) {
    squared_distances(origin_.data(), points, sample.data(), n, squares.data());
    if (pass == 3) break;
    const double limit = quantile(squares, 0.75);
    double count = 0;
    std::fill(sum.begin(), sum.end(), 0.0);
    for (size_t i = 0; i < n; ++i) {
      if (squares[i] > limit) continue;
      points.read(sample[i], row.data());
      for (size_t j = 0; j < d; ++j) sum[j] += row[j] - origin_[j];
      ++count;
    }
    for (size_t j = 0; j < d; ++j) origin_[j] += std::isfinite(sum[j]) ? sum[j] / count : 0;
  }
  // The ball takes in all of a light tail, but a heavy one must leave the bulk enough steps.
  const auto length = [&](double share) { return std::sqrt(quantile(squares, share)); };
  double radius = 1.3 * length(1);
  for (const double most : {8 * length(0.95), std::max(64 * length(0.5), 4 * length(0.8))}) {
    if (most > 0) radius = std::min(radius, most);
  }
  scale_ = std::isnormal(kRadius / radius) ? kRadius / radius : 1;
}

GridPoint Grid::place(PointsView points, size_t row, Pair* out) const {
  static const GridKernels& kernels = simd::kernels<GridKernels>();
  const size_t d = points.columns;
  const auto round_at = [&](double scale) {
    return kernels.round_row(points, row, origin(), scale, out);
  };
  const int64_t squared = round_at(scale_);
  if (holds(squared)) return {static_cast<int32_t>(squared / 2), 0};
  const double length = points.visit([&](const auto* values) {
    const auto offset = [&](size_t j) { return std::abs(values[row * d + j] - origin_[j]); };
    double largest = 0, sum = 0;
    for (size_t j = 0; j < d; ++j) largest = std::max(largest, offset(j));
    for (size_t j = 0; j < d; ++j) sum += (offset(j) / largest) * (offset(j) / largest);
    return largest * std::sqrt(sum);
  });
  if (!std::isfinite(length)) {  // beyond the range of double
    std::fill_n(out, pairs(), 0);
    return {0, std::numeric_limits<float>::infinity()};
  }
  const double excess = std::max(length * scale_ - kRadius, 0.0) * (1 + 1e-6);
  return {static_cast<int32_t>(round_at(std::min(scale_, kRadius / length)) / 2),
          static_cast<float>(excess < 1e38 ? excess : kInfinity)};
}

GridPanels::GridPanels(const Context& context, const Grid& grid, PointsView points,
                       std::span<const int32_t> rows)
    : panels(rows.empty() ? points.rows : rows.size(), grid.pairs()),
      half_norms(panels.padded_points(), Grid::kNever),
      excess(panels.points()) {
  place(context, grid, points, rows);
}

void GridPanels::place(const Context& context, const Grid& grid, PointsView points,
                       std::span<const int32_t> rows) {
  constexpr size_t kWidth = kPanelWidth<Pair>;
  const GridKernels& kernels = simd::kernels<GridKernels>();
  const size_t chunk = rows_per_task(points.columns), pairs = grid.pairs();
  parallel_chunks(context, panels.points(), chunk, [&](size_t begin, size_t end, int) {
    std::vector<Pair> pulled(pairs);
    for (size_t first = begin; first < end; first += kWidth) {
      int32_t which[kWidth];
      int64_t squares[kWidth];
      for (size_t i = 0; i < kWidth; ++i) {
        const size_t at = std::min(first + i, end - 1);
        which[i] = rows.empty() ? static_cast<int32_t>(at) : rows[at];
        if (at + 2 * kWidth < rows.size()) prefetch(points.address(rows[at + 2 * kWidth]));
      }
      Pair* panel = &panels.at(first, 0);
      kernels.round_panel(points, which, grid.origin(), grid.scale(), panel, squares);
      for (size_t i = 0; i < std::min(kWidth, end - first); ++i) {
        GridPoint point{static_cast<int32_t>(squares[i] / 2), 0};
        if (!grid.holds(squares[i])) {
          point = grid.place(points, which[i], pulled.data());
          for (size_t j = 0; j < pairs; ++j) panel[j * kWidth + i] = pulled[j];
        }
        half_norms[first + i] = point.half_norm;
        excess[first + i] = point.excess;
      }
    }
  });
}

void GridRows::load(const Grid& grid, PointsView points, std::span<const int32_t> which) {
  values.resize(which.size() * grid.pairs());
  rows.resize(which.size());
  half_norms.resize(which.size());
  excess.resize(which.size());
  for (size_t i = 0; i < which.size(); ++i) {
    Pair* row = &values[i * grid.pairs()];
    const GridPoint point = grid.place(points, which[i], row);
    rows[i] = row;
    half_norms[i] = point.half_norm;
    excess[i] = point.excess;
  }
}

}  // namespace classica
