#pragma once

#include "core/cluster/kmeans_rows.h"
#include "core/runtime/random.h"

namespace classica::cluster {

// Draws positions in proportion to their masses, which must not all be zero.
class Lottery {
 public:
  // mass(i) for each i below n.
  template <class Mass>
  void fill(size_t n, const Mass& mass) {
    totals_.resize(n);
    double total = 0;
    for (size_t i = 0; i < n; ++i) totals_[i] = total += mass(i);
  }

  double total() const { return totals_.back(); }
  int32_t at(double share) const;
  int32_t draw(Random& random) const { return at(random.uniform()); }

 private:
  Buffer<double> totals_;
};

// k different rows, drawn by weight.
std::vector<double> random_centres(const KMeansRows& rows, std::span<const double> weights,
                                   size_t k, Random& random);

// Greedy k-means++ (Arthur and Vassilvitskii 2007), then swaps that lower the cost (Lattanzi and
// Sohler 2019). Among many rows both work on a coreset (Bachem, Lucic and Krause 2017), which holds
// small, far clusters that a uniform sample would miss. For few centres, several starts take
// Lloyd's steps on the coreset, and the best on all the rows is kept.
std::vector<double> spread_centres(const Context& context, KMeansRows& rows,
                                   std::span<const double> weights, size_t k, Random& random);

}  // namespace classica::cluster
