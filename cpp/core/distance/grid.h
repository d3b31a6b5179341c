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

  // Whether a rounded point of this squared length is sure to lie in the ball.
  bool holds(int64_t squared) const {
    return static_cast<double>(squared) <= (kRadius - slack_) * (kRadius - slack_);
  }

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

  // Places `rows`, or all the points if it is empty.
  GridPanels(const Context& context, const Grid& grid, PointsView points,
             std::span<const int32_t> rows = {});

  // Places as many other rows in the same memory.
  void place(const Context& context, const Grid& grid, PointsView points,
             std::span<const int32_t> rows);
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
  int64_t (*round_row)(PointsView points, size_t row, const double* origin, double scale, Pair*);
  // The same for the rows of one panel.
  void (*round_panel)(PointsView points, const int32_t* rows, const double* origin, double scale,
                      Pair* panel, int64_t* squared_lengths);

  // Lists the pairs with dot >= row term + point term, and returns their number. Each row's points
  // ascend. `hits` has room for all pairs, with `end` rounded up to kPanelGroup<Pair>.
  size_t (*screen)(const Pair* const* rows, const int32_t* row_terms, size_t n_rows,
                   PanelView<Pair> points, const int32_t* point_terms, size_t begin, size_t end,
                   Hit* hits);
};

}  // namespace classica
