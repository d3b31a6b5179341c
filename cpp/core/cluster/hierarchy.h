#pragma once

// From a spanning tree to the single-linkage hierarchy, and on to the condensed tree. A level is
// the inverse of a distance: the lambda of the papers.

#include <span>

#include "core/cluster/edges.h"

namespace classica::cluster {

// Merge i makes node rows + i, as in scipy. The nodes below that are the rows.
struct Merge {
  int32_t left, right;
  double distance, weight;
};

// `edges` must ascend and span edges.size() + 1 rows, which it checks. `weights` may be empty.
std::vector<Merge> link(std::span<const Edge> edges, std::span<const double> weights);

struct Cluster {
  int32_t parent;       // -1 for the root, which is first; a cluster comes after its parent
  double birth, death;  // the levels at which it splits off, and at which its last row leaves
  double weight, stability;
};

struct CondensedTree {
  std::vector<Cluster> clusters;
  std::vector<int32_t> cluster_of_row;  // the last one that holds it
  std::vector<double> level_of_row;     // at which it leaves that
};

// Merges at one distance count as a single event, so the result doesn't depend on how ties were
// broken. Equal rows part at twice the level at which their cluster last changed: as if they were
// half as far from each other as from the nearest other row.
CondensedTree condense(std::span<const Merge> merges, std::span<const double> core_distances,
                       std::span<const double> weights, double min_cluster_size);

}  // namespace classica::cluster
