#pragma once

// The kernel that labels dense rows with their nearest centres.
//
// The grid settles nearly every row; the rest are measured in float64 against the centres that it
// leaves in doubt. A block of rows may keep one bound for each centre: how much farther that centre
// is from any of its rows than the row's own. A centre is skipped until the moves have used that
// up. These are Elkan's (2003) bounds, shared by rows that lie close together.

#include "core/distance/grid.h"

namespace classica::cluster {

struct PlacedCentres {
  size_t k;
  const double* values;
  const Pair* const* rows;  // on the grid
  const int32_t* half_norms;
  const float* excess;
  const float* moves;  // in grid units, rounded up, and padded with zeros to a whole panel
  float margin;        // the most by which rounding can change a difference of two distances
};

// The arrays after `points` go by position, and are padded to kPanelGroup<Pair> with copies.
struct PlacedRows {
  PointsView points;
  const int32_t* order;  // the row at each position
  PanelView<Pair> panels;
  const int32_t* half_norms;
  const float* excess;
  int32_t* held;        // the label that each has
  uint8_t* runners_up;  // if not null, gets the low bits of about the second nearest centre
  int32_t* labels;      // by row; written only where `held` changes
};

// One thread's scratch. With n for k rounded up to a panel, each array has n places unless noted.
struct CentreScratch {
  static constexpr size_t kQueue = 1024;

  int32_t *listed, *far, *near;
  int32_t* queue;  // n + 2 * kQueue
  const Pair** listed_rows;
  const double** near_rows;  // n + 1
  int32_t* scores;           // n * kPanelGroup<Pair>
  float* leads;              // n * kPanelWidth<Pair>
  double* exact;             // columns * kPanelGroup<Pair>
};

struct NearestCentreKernels {
  // Labels the positions from `begin` to `end` in blocks of `block`, all multiples of
  // kPanelGroup<Pair>. `bounds` is null, or has one for each of these blocks and each centre: 0 if
  // unknown, and infinity as padding to a whole panel.
  void (*label)(const PlacedCentres& centres, const PlacedRows& rows, size_t begin, size_t end,
                size_t block, float* bounds, const CentreScratch& scratch);
};

}  // namespace classica::cluster
