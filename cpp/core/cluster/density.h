#pragma once

// Core distances, and what the search for them reveals about the spanning tree. All distances here
// are reduced, and each search has the points as its own queries.

#include "core/cluster/edges.h"
#include "core/neighbors/search.h"

namespace classica::cluster {

struct Density {
  // The least distance within which the weight, a point's own included, reaches min_samples.
  Buffer<double> core;

  // The edge from i to j is as long as the largest of their distance, reach[i] and reach[j].
  // It is the core distance, raised to the nearest neighbour's distance (which changes no edge), or
  // to a finite limit (under which all edges are as good). It is infinite for a point that is no
  // part of the tree: one without weight, or without a core distance inside the limit.
  Buffer<double> reach;

  // For each point, `width` other points within its reach, ended early by -1.
  Buffer<int32_t> seeds;
  size_t width;

  double limit;  // no edge is longer

  size_t size() const { return core.size(); }
  bool is_member(size_t point) const { return reach[point] < kInfinity; }
  std::span<int32_t> seeds_of(size_t point) { return {&seeds[point * width], width}; }
};

// `weights` may be empty.
Density measure_density(const neighbors::Search& search, std::span<const double> weights,
                        double min_samples, double limit);

// Whether the first of two equally near points is preferred.
using Precedes = std::function<bool(int32_t, int32_t)>;

// Ties each point that is no part of the tree to the nearest one that is, within the limit.
void attach_outsiders(const neighbors::Search& search, const Density& density,
                      const Precedes& precedes, std::vector<Edge>& edges);

}  // namespace classica::cluster
