#pragma once

// Estimates from the rows that each tree of a forest was not grown on. The features, targets and
// options must be those of the fit.

#include <vector>

#include "core/tree/forest.h"
#include "core/tree/predict/ensemble.h"

namespace classica::tree {

// Each row's mean prediction, rows by width; NaN for a row that was in every tree's sample.
std::vector<double> out_of_bag_predictions(const Context& context, const Ensemble& ensemble,
                                           const Features& features, const Targets& targets,
                                           const ForestOptions& forest);

// Trees by features: how much the tree's error rate or mean squared error rises when the feature is
// shuffled among its out-of-bag rows (Breiman 2001). NaN for a tree that has no such rows.
std::vector<double> out_of_bag_importances(const Context& context, const Ensemble& ensemble,
                                           const Features& features, const Targets& targets,
                                           const ForestOptions& forest);

}  // namespace classica::tree
