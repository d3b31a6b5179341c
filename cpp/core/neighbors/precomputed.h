#pragma once

// Searches in distances that the caller has computed: a row for each query, a column for each
// point.

#include "core/data/matrix.h"
#include "core/neighbors/search.h"

namespace classica::neighbors {

Search search_matrix(const Context& context, PointsView distances);

// Only stored entries are neighbours. With `add_self`, point i is also at 0 from query i.
Search search_graph(const Context& context, SparseView<double> distances, bool add_self);

}  // namespace classica::neighbors
