#pragma once

// The minimum spanning tree under mutual reachability (Campello, Moulavi and Sander 2013): an edge
// is as long as the largest of its ends' distance and their two core distances.

#include "core/cluster/edges.h"
#include "core/data/matrix.h"
#include "core/neighbors/index.h"

namespace classica::cluster {

struct SpanningOptions {
  neighbors::IndexOptions index;  // a tree means Borůvka's method, and brute force Prim's
  double min_samples = 5;         // counts the row itself
  // If finite, the result is a forest in which a row without a core distance this short is a leaf
  // or alone, and only what is connected has a meaning, not the lengths.
  double radius = kInfinity;
};

// A row without weight changes nothing for the others, and hangs from the nearest of them.
struct SpanningTree {
  std::vector<Edge> edges;  // ascending; those that join parts with no known distance are infinite
  std::vector<double> core_distances;
};

// `weights` may be empty. Progress counts to about twice the rows.
SpanningTree span_points(const Context& context, PointsView points, std::span<const double> weights,
                         const SpanningOptions& options);
SpanningTree span_points(const Context& context, SparseView<double> points,
                         std::span<const double> weights, const SpanningOptions& options);

// From a symmetric matrix of distances, or from the stored entries of a sparse one.
SpanningTree span_distances(const Context& context, PointsView distances,
                            std::span<const double> weights, const SpanningOptions& options);
SpanningTree span_distances(const Context& context, SparseView<double> distances,
                            std::span<const double> weights, const SpanningOptions& options);

// DBSCAN's labels, from a forest made with a radius: its parts that hold a core row, numbered in
// the order of their first core rows, and -1 elsewhere.
std::vector<int64_t> label_parts(const SpanningTree& forest, std::span<const double> weights);

}  // namespace classica::cluster
