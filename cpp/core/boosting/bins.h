#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "core/boosting/problem.h"
#include "core/runtime/context.h"

namespace classica::boosting {

// How one column becomes a byte. A categorical column with many levels gives several features.
struct Feature {
  enum class Kind {
    kNumbers,  // ordered bins; a missing value takes the bin n_bins
    kLevels,   // a bin for each common level, and one for the rest
    kEffects,  // ordered bins of the levels' mean targets
  };

  uint32_t column = 0;
  Kind kind = Kind::kNumbers;
  uint32_t n_bins = 1;
  std::vector<double> edges;           // kNumbers: bin b ends at edges[b], inclusive
  std::vector<uint8_t> bin_of_level;   // otherwise: by level code, the missing one included
  std::vector<uint8_t> training_bins;  // kEffects: by training row, from other rows' targets
};

// The features worth splitting on, in the order of their columns. There is at least one.
// `sparse` holds the table by columns, if it is sparse.
std::vector<Feature> learn_bins(const Context& context, const Examples& examples,
                                const SparseColumns* sparse, const Options& options);

// Edges that cut ascending values into at most `max_bins` bins of about equal mass.
std::vector<double> even_edges(std::span<const double> distinct, std::span<const double> masses,
                               size_t max_bins);

}  // namespace classica::boosting
