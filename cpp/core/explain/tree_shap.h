#pragma once

#include <span>
#include <vector>

#include "core/tree/predict/ensemble.h"

namespace classica::explain {

// Exact TreeSHAP (Lundberg et al. 2020) of the sum of the trees; routing.h has the method.
//
// `stats` has each tree's node weights. Only the outputs from `first_output` on are explained.
// Adds the values to `out`, which is rows x features x those outputs, and returns their means.
std::vector<double> tree_shap(const Context& context, const tree::Ensemble& ensemble,
                              std::span<const tree::NodeStats* const> stats,
                              const Features& features, size_t first_output, double* out);

}  // namespace classica::explain
