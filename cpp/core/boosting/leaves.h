#pragma once

#include "core/boosting/draft.h"
#include "core/boosting/objective.h"
#include "core/tree/tree.h"

namespace classica::boosting {

// Sets the `value` of each leaf: its step, times the learning rate.
void set_leaf_values(const Context& context, Draft& draft, const Packing& packing,
                     const Objective& objective, const RowLists& lists,
                     std::span<const Feature> features, const Options& options);

// The draft as a tree on the user's columns and scale.
tree::Tree to_tree(const Draft& draft, const Packing& packing, std::span<const Feature> features,
                   const Scale& scale);

}  // namespace classica::boosting
