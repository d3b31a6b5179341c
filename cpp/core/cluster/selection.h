#pragma once

#include "core/cluster/hierarchy.h"
#include "core/distance/metric.h"

namespace classica::cluster {

struct SelectionOptions {
  bool leaves = false;  // the finest clusters, in place of those with the most excess of mass
  double epsilon = 0;   // clusters that split at a shorter distance stay together
  double max_cluster_size = kInfinity;
  bool allow_single_cluster = false;
};

// Labels count from 0 for the heaviest cluster, and then the most stable; noise is -1.
struct Selection {
  std::vector<int64_t> labels;
  std::vector<double> probabilities;
  std::vector<double> outlier_scores;  // GLOSH (Campello, Moulavi, Zimek and Sander 2015)

  // By label.
  std::vector<int32_t> clusters;  // in the condensed tree
  std::vector<double> persistence;
  std::vector<double> entry_levels;  // a row belongs if its level is at least this
};

Selection select_clusters(const CondensedTree& tree, std::span<const double> weights,
                          const SelectionOptions& options);

}  // namespace classica::cluster
