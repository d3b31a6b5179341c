#pragma once

#include "core/cluster/kmeans_rows.h"

namespace classica::cluster {

// What one step of k-means needs of the rows. Those of separate rows merge by their weights.
struct Means {
  std::vector<double> centres;  // a cluster without weight keeps the centre that it had
  std::vector<double> weights;
};

// The clusters' sums, kept up to date by moving only the rows whose label has changed. They are
// held for fixed parts of the rows, so their bits don't depend on the thread count.
class ClusterSums {
 public:
  // `weights` may be empty.
  ClusterSums(const KMeansRows& rows, std::span<const double> weights, size_t k);

  // Returns whether any row with weight has changed its label.
  bool update(const Context& context, const int32_t* labels);

  Means means(const Context& context, std::span<const double> old_centres) const;

  // The rows with weight in each cluster.
  std::vector<int64_t> counts() const;

 private:
  struct alignas(64) Part {
    Buffer<double> sums;
    std::vector<double> weights;
    std::vector<int64_t> counts;
    bool has_changed = false;
  };

  void update(Part& part, size_t begin, size_t end, const int32_t* labels);

  const KMeansRows& rows_;
  std::span<const double> weights_;
  size_t k_, stride_, part_size_;
  double heavy_ = 2;  // a weight that would leave mostly rounding behind
  std::vector<Part> parts_;
  Buffer<int32_t> counted_;  // the label under which each row is in the sums, or -1
};

}  // namespace classica::cluster
