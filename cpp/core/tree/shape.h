#pragma once

#include <span>
#include <vector>

#include "core/tree/tree.h"

namespace classica::tree {

// Each node's number of splits above it.
std::vector<int64_t> depths(std::span<const Node> nodes);

// Adds to each node's row of `values` the rows of all nodes below it.
void sum_over_subtrees(std::span<const Node> nodes, std::span<double> values);

}  // namespace classica::tree
