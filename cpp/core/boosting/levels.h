#pragma once

#include "core/boosting/bins.h"

namespace classica::boosting {

// Appends the features of a categorical column.
//
// Free splits of many rare levels would learn noise. So only the common ones get bins of their
// own, and all are also ordered by their shrunken mean target (Micci-Barreca 2001). A training
// row is placed by the targets of other rows only, so that its own cannot leak.
void add_level_features(const Examples& examples, uint32_t column, const Options& options,
                        std::vector<Feature>& features);

}  // namespace classica::boosting
