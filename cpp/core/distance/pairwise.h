#pragma once

#include "core/distance/metric.h"
#include "core/distance/panels.h"

namespace classica {

struct PairwiseKernels {
  // Sets out[row * stride + point - begin] to the reduced distance. `begin` and `stride` are
  // multiples of kPanelGroup<double>.
  void (*reduced_block)(double p, const double* const* rows, size_t n_rows,
                        PanelView<double> points, size_t begin, size_t end, double* out,
                        size_t stride);
};

// Some points as rows of double, ready for the blocked kernel.
class RowBlock {
 public:
  void load(PointsView points, std::span<const int32_t> rows);
  const double* const* rows() const { return pointers_.data(); }
  size_t size() const { return pointers_.size(); }

 private:
  Buffer<double> values_;
  std::vector<const double*> pointers_;
};

Panels<double> pack_rows(const Context& context, PointsView points, std::span<const int32_t> rows);

// Packs the points from `begin` to `end` into the first places of `panels`.
void pack_range(PointsView points, size_t begin, size_t end, Panels<double>& panels);

// The distance from each of `many` to each of `few`, as a C-ordered matrix.
Buffer<double> pairwise_distances(const Context& context, PointsView many, PointsView few,
                                  Metric metric);

std::vector<int32_t> all_rows(size_t n);

}  // namespace classica
