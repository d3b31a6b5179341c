#pragma once

#include <span>

#include "core/tree/grow/draft.h"

namespace classica::tree {

// Grows one tree without recursion, and reorders `samples` so that each node's are together.
// The draft is the same with or without `in_parallel`, up to the numbering of its nodes, and never
// depends on the thread count.
void grow_draft(const Context& context, const RankedFeatures& features, const Targets& targets,
                const TreeOptions& options, std::span<Sample> samples, double tree_weight,
                uint64_t seed, bool in_parallel, Draft& draft);

}  // namespace classica::tree
