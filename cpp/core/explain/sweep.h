#pragma once

// The sum of the trees for every row at every point of a grid, as partial dependence needs it.
//
// A set of rows and a set of points go down each tree together. A split on a feature of the grid
// divides the points, and any other divides the rows, so no walk is repeated.

#include <span>
#include <vector>

#include "core/tree/predict/ensemble.h"

namespace classica::explain {

struct Grid {
  std::span<const uint32_t> features;
  std::span<const double> values;  // features x points

  size_t n_points() const { return values.size() / features.size(); }
};

// Adds to `out`, which is rows x points x outputs. The sums are those of Ensemble, to the bit.
void sweep_rows(const Context& context, const tree::Ensemble& ensemble, const Features& features,
                const Grid& grid, double* out);

// The totals over the rows: points x outputs.
std::vector<double> sweep_totals(const Context& context, const tree::Ensemble& ensemble,
                                 const Features& features, const Grid& grid);

}  // namespace classica::explain
