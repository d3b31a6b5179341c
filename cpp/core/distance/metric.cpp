#include "core/distance/metric.h"

#include <bit>

namespace classica {

double Metric::other_distance(double reduced) const {
  if (report == Report::kCosine) return reduced / 2;
  if (report == Report::kArc) return 2 * std::asin(std::min(std::sqrt(reduced) / 2, 1.0));
  return unit * (p == 1 || p == kInfinity ? reduced : std::pow(reduced, 1 / p));
}

double Metric::reduce(double radius) const {
  if (distance(kInfinity) <= radius) return kInfinity;
  // Non-negative doubles are ordered as their bits are.
  uint64_t inside = 0, outside = std::bit_cast<uint64_t>(kInfinity);
  while (outside - inside > 1) {
    const uint64_t middle = inside + (outside - inside) / 2;
    (distance(std::bit_cast<double>(middle)) <= radius ? inside : outside) = middle;
  }
  return std::bit_cast<double>(inside);
}

double Metric::power(double size, double p) {
  if (p == 3) return size * size * size;
  return p == 4 ? (size * size) * (size * size) : std::pow(size, p);
}

void squared_distances(const double* query, PointsView points, const int32_t* rows, size_t n,
                       double* out) {
  constexpr size_t kTogether = 4;  // each sum is a chain, so several run side by side
  points.visit([&]<class T>(const T* values) {
    for (size_t first = 0; first < n; first += kTogether) {
      const T* row[kTogether];
      double sums[kTogether] = {};
      for (size_t i = 0; i < kTogether; ++i) {
        row[i] = values + rows[std::min(first + i, n - 1)] * points.columns;
      }
      for (size_t j = 0; j < points.columns; ++j) {
        for (size_t i = 0; i < kTogether; ++i) {
          const double difference = query[j] - row[i][j];
          sums[i] += difference * difference;
        }
      }
      for (size_t i = 0; i < kTogether && first + i < n; ++i) out[first + i] = sums[i];
    }
  });
}

}  // namespace classica
