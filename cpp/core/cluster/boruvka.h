#pragma once

#include "core/cluster/density.h"
#include "core/neighbors/kd_tree.h"

namespace classica::cluster {

// The minimum spanning forest of the members, by Borůvka's rounds on a KD-tree. The points are
// distinct, and numbered by their positions in the tree. It uses up the density's seeds.
std::vector<Edge> boruvka(const Context& context, const neighbors::KdTree& tree, PointsView points,
                          Density& density);

// The components of one round, as kernels see them. The arrays for points are padded by a tile.
struct ForestView {
  neighbors::TreeView tree;
  const double* reach;
  const int32_t* components;
  const double* branch_reach;        // the least inside
  const int32_t* branch_components;  // that of all its members, or a negative number
};

struct BoruvkaKernels {
  // The end of the shortest edge that leaves `component` from `query`, or -1 if all are longer than
  // `length`, which it updates. No edge is shorter than `floor`, so one that long ends the search.
  int32_t (*shortest_edge)(const ForestView& forest, const double* query, int32_t component,
                           double floor, double* length);

  // Whether an edge of at most `length` may leave `component` from inside a box.
  bool (*may_leave)(const ForestView& forest, const double* low, const double* high,
                    int32_t component, double length);
};

}  // namespace classica::cluster
