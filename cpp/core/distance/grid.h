#pragma once

// A screen for Euclidean distances: points rounded to 16-bit integers, whose products are exact and
// cost a quarter of those of doubles. It only rules pairs out; the survivors are measured exactly.
//
// A point is centred, scaled, pulled into a ball if it lies outside, and rounded. Pulling never
// lengthens a distance. So with D the distance on the grid and d the true one in grid units,
//
//     D - slack  <=  d  <=  D + slack + the excess of both points.

#include <vector>

#include "core/distance/metric.h"
#include "core/distance/panels.h"

namespace classica {

// Two neighbouring coordinates of a point on the grid.
using Pair = int32_t;

struct GridPoint {
  int32_t half_norm;  // half of the squared length, rounded down
  float excess;       // how far the point was pulled
};

// A pair that passed the screen. Their squared distance on the grid is 2 * (half_norm of both -
// dot), or up to 2 more.
struct Hit {
  int32_t row, point, dot;
};

class Grid {
 public:
  // Small enough that no sum of the screen leaves 32 bits.
  static constexpr double kRadius = 23000;
  static constexpr size_t kMostColumns = 1 << 19;
  // The term of a row or point that no pair passes with.
  static constexpr int32_t kNever = 1'150'000'000;

  // Fits the ball around the bulk of a sample, so that outliers don't coarsen the grid.
  explicit Grid(PointsView points);

  size_t pairs() const { return (origin_.size() + 1) / 2; }
  const double* origin() const { return origin_.data(); }
  double scale() const { return scale_; }
  double slack() const { return slack_; }

  // Writes pairs() values to `out`.
  GridPoint place(PointsView points, size_t row, Pair* out) const;

  // The term with which a point passes everything within `reach` of it on the grid, if the term of
  // the other side is its half_norm.
  static int32_t term(int32_t half_norm, double reach) {
    return half_norm - static_cast<int32_t>(std::min(reach * reach / 2, 1.1e9)) - 1;
  }

 private:
  std::vector<double> origin_;
  double scale_, slack_;
};

// Points on a grid, packed for the lanes.
struct GridPanels {
  Panels<Pair> panels;
  Buffer<int32_t> half_norms;  // padded with kNever
  Buffer<float> excess;

  // All at the origin, for `gather` to fill.
  GridPanels(size_t points, size_t pairs);
  // Places `rows`, or all the points if it is empty.
  GridPanels(const Context& context, const Grid& grid, PointsView points,
             std::span<const int32_t> rows = {});

  // Copies some of the points of `source` to the first places.
  void gather(const GridPanels& source, std::span<const int32_t> points);
};

// Points on a grid, as rows for the blocked kernel.
struct GridRows {
  Buffer<Pair> values;
  std::vector<const Pair*> rows;
  std::vector<int32_t> half_norms;
  std::vector<float> excess;

  void load(const Grid& grid, PointsView points, std::span<const int32_t> which);
};

struct GridKernels {
  // Rounds (row - origin) * scale, clamped to 16 bits, and returns the squared length.
  int64_t (*round_floats)(const float* row, const double* origin, double scale, size_t n, Pair*);
  int64_t (*round_doubles)(const double* row, const double* origin, double scale, size_t n, Pair*);

  // Lists the pairs with dot >= row term + point term, and returns their number. Each row's points
  // ascend. `hits` has room for all pairs, with `end` rounded up to kPanelGroup<Pair>.
  size_t (*screen)(const Pair* const* rows, const int32_t* row_terms, size_t n_rows,
                   PanelView<Pair> points, const int32_t* point_terms, size_t begin, size_t end,
                   Hit* hits);

  // For each point, the row that is nearest on the grid, and the distances to it (rounded up) and
  // to the next nearest (rounded down). The outputs start at `begin` and are padded like `hits`.
  void (*nearest_two)(const Pair* const* rows, const int32_t* row_half_norms, size_t n_rows,
                      PanelView<Pair> points, const int32_t* half_norms, size_t begin, size_t end,
                      int32_t* nearest, float* first, float* second);
};

}  // namespace classica
