#pragma once

#include "core/distance/panels.h"
#include "core/neighbors/partition.h"
#include "core/neighbors/search.h"

namespace classica::neighbors {

constexpr size_t kDefaultLeafSize = 32;

// A KD-tree as kernels see it.
struct TreeView {
  const Branch* branches;
  // For each node and column, the kFanOut lower ends of the branches' boxes, then the upper ends.
  const double* boxes;
  // Each leaf starts a panel. A leaf above the leaf size packs just one of its equal points.
  PanelView<double> points;
  const int32_t* order;
  int32_t leaf_size;
  double p;
};

// A KD-tree with tight boxes and its own copy of the points.
class KdTree {
 public:
  KdTree(const Context& context, PointsView points, double p, size_t leaf_size = kDefaultLeafSize);

  // `are_own` says that the queries are the tree's points, whose order is known already.
  void search(const Context& context, PointsView queries, bool are_own, const Request& request,
              const Sink& sink) const;

  // For one query, and k up to TreeKernels::kMostSorted. Returns how many it wrote.
  size_t nearest(const double* query, size_t k, Neighbor* out) const;

  // The mean number of boxes and points that a search for the k nearest of `queries` measures.
  double work(PointsView queries, std::span<const int32_t> which, size_t k) const;

  // Names each point by its position from now on, and returns the rows that they were.
  Buffer<int32_t> renumber();

  TreeView view() const;
  std::span<const Branch> branches() const { return shape_.branches; }
  size_t size() const { return shape_.order.size(); }

 private:
  double* box(size_t branch) {
    return &boxes_[branch / kFanOut * columns_ * 2 * kFanOut + branch % kFanOut];
  }
  void pack_leaf(PointsView points, size_t branch);
  void enclose(size_t branch);

  size_t columns_, leaf_size_;
  double p_;
  Partition shape_;
  Buffer<double> boxes_;
  Panels<double> points_;
};

struct TreeKernels {
  static constexpr size_t kMostSorted = 128;

  // Writes up to k <= kMostSorted neighbours in order, and returns their number. `work` grows by
  // the boxes and points measured.
  size_t (*nearest)(const TreeView& tree, const double* query, size_t k, double limit,
                    Neighbor* out, size_t* work);
  void (*collect)(const TreeView& tree, const double* query, size_t k, double limit,
                  Shortlist* out);
};

}  // namespace classica::neighbors
