#pragma once

#include <optional>

#include "core/neighbors/brute_force.h"
#include "core/neighbors/kd_tree.h"

namespace classica::neighbors {

enum class Algorithm { kAuto, kTree, kBrute };

struct IndexOptions {
  Metric metric;
  Algorithm algorithm = Algorithm::kAuto;
  size_t leaf_size = kDefaultLeafSize;
  size_t k = 5;  // the neighbours that kAuto expects a query to ask for
};

// Exact neighbours among dense points, which must be finite and outlive the index.
class Index {
 public:
  Index(const Context& context, PointsView points, const IndexOptions& options);

  // The context, the queries and the index must outlive the search.
  Search search(const Context& context, PointsView queries) const;

  // Null if the index is brute force.
  const KdTree* tree() const { return tree_ ? &*tree_ : nullptr; }
  PointsView points() const { return points_; }

  // For a tree: sorts a copy of the points by leaf, names them by their new positions from now on,
  // and returns the rows that they were.
  Buffer<int32_t> renumber(const Context& context);

 private:
  PointsView points_;
  Metric metric_;
  std::optional<KdTree> tree_;
  std::optional<BruteForce> brute_;
  std::optional<GatheredPoints> sorted_;
};

}  // namespace classica::neighbors
