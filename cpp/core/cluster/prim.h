#pragma once

// Minimum spanning forests of the members that look at every pair once, in memory linear in the
// points.

#include <functional>

#include "core/cluster/density.h"
#include "core/data/matrix.h"

namespace classica::cluster {

// Prim's method on dense points. The core neighbours settle many edges beforehand; the fragments
// that these make join the tree whole, so that the blocked kernel has several rows to work on.
std::vector<Edge> prim(const Context& context, PointsView points, double p, Density& density);

struct RowDistances {
  // Sets out[point] to the reduced distance from `row`, or to a lower bound if there is `exact`.
  std::function<void(size_t row, double* out)> fill;
  std::function<double(size_t row, size_t point)> exact;
};

// Prim's method, one point at a time.
std::vector<Edge> prim(const Context& context, const RowDistances& distances,
                       const Density& density);

// Kruskal's method on the stored entries of a graph.
std::vector<Edge> kruskal(const Context& context, SparseView<double> graph, const Density& density);

}  // namespace classica::cluster
