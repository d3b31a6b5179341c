#pragma once

// Minimal cost-complexity pruning (Breiman, Friedman, Olshen and Stone 1984).

#include <vector>

#include "core/tree/grow/draft.h"

namespace classica::tree {

// A split and those below it that are pruned with it.
struct Link {
  double alpha;  // the price of a leaf, for each unit of weight, from which on the link goes
  double gain;
  uint32_t n_splits, node;
};

// Every link of the tree, the weakest first.
std::vector<Link> weakest_links(const Draft& draft, double tree_weight);

// Removes the links whose alpha is at most the given one.
void prune(Draft& draft, double tree_weight, double alpha);

}  // namespace classica::tree
