#pragma once

#include <vector>

#include "core/data/features.h"
#include "core/runtime/context.h"
#include "core/tree/grow/problem.h"
#include "core/tree/tree.h"

namespace classica::tree {

struct ForestOptions {
  size_t n_trees = 1;
  size_t first_tree = 0;  // the number of the first one, when a forest grows on
  double n_draws = 0;     // the size of each bootstrap sample; 0 for none
  uint64_t seed = 0;
  bool balance_samples = false;  // weigh each sample's classes equally
};

// A decision tree is a forest of one. The context advances by one for each tree.
std::vector<Tree> grow_forest(const Context& context, const Features& features,
                              const Targets& targets, const TreeOptions& options,
                              const ForestOptions& forest);

// The values of TreeOptions::pruning_alpha at which the tree shrinks, and its impurity from each
// on.
struct PruningPath {
  std::vector<double> alphas, impurities;
};
PruningPath pruning_path(const Context& context, const Features& features, const Targets& targets,
                         const TreeOptions& options, uint64_t seed);

}  // namespace classica::tree
