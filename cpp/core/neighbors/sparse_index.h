#pragma once

#include "core/data/matrix.h"
#include "core/neighbors/search.h"

namespace classica::neighbors {

// Exact neighbours among sparse points, which must outlive the index. A query meets only the
// entries in its own columns; that bounds each distance, and the survivors are measured exactly.
class SparseIndex {
 public:
  SparseIndex(SparseView<double> points, Metric metric);

  Search search(const Context& context, SparseView<double> queries) const;

  // Sets out[point] to a lower bound on each reduced distance, which is close for a finite p.
  void bound(SparseView<double> queries, size_t query, double* out) const;

  double reduced(SparseView<double> queries, size_t query, size_t point) const;

  SparseView<double> points() const { return points_; }

 private:
  SparseView<double> points_;
  Metric metric_;
  std::vector<double> norms_;  // reduced
  // The entries by column. Only the columns in use are listed, however wide the matrix is.
  std::vector<int32_t> columns_, rows_;
  std::vector<int64_t> starts_;
  std::vector<double> values_;
};

}  // namespace classica::neighbors
