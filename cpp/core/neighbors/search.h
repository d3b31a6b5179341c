#pragma once

// What every way of finding neighbours shares. Neighbours are ordered by distance, then by row.

#include <functional>
#include <span>
#include <vector>

#include "core/distance/metric.h"

namespace classica::neighbors {

struct Neighbor {
  double distance;  // reduced
  int32_t row;
};

constexpr size_t kAll = INT32_MAX;

// Asks for each query's k nearest points among those within a reduced distance.
struct Request {
  size_t k = kAll;
  double limit = kInfinity;
  const double* limits = nullptr;   // one for each query, in place of `limit`
  std::span<const int32_t> subset;  // the queries to answer; all of them if empty

  double limit_of(size_t query) const { return limits ? limits[query] : limit; }
  size_t count(size_t n_queries) const { return subset.empty() ? n_queries : subset.size(); }
  int32_t query(size_t i) const { return subset.empty() ? static_cast<int32_t>(i) : subset[i]; }
};

// Receives each query's neighbours once, from any thread.
using Sink = std::function<void(size_t query, std::span<const Neighbor> found)>;

// Some queries, bound to the points that they search.
struct Search {
  size_t n_queries, n_points;
  Metric metric;
  std::function<void(const Request&, const Sink&)> run;
};

// The best k of the points offered, at a constant cost for each. Kernels call it, so none of its
// functions is inline.
class alignas(64) Shortlist {
 public:
  void reset(size_t k, double limit);

  // Returns the distance beyond which no point can enter.
  double offer(double distance, int32_t row);

  std::span<const Neighbor> sorted();

 private:
  void trim();

  std::vector<Neighbor> items_;
  size_t k_ = 0;
  double limit_ = 0;
};

struct Nearest {
  Buffer<double> distances;  // queries x k
  Buffer<int64_t> rows;
};

// With `skip_self`, query i is point i, and is not its own neighbour.
Nearest nearest(const Search& search, size_t k, bool skip_self);

struct Within {
  Buffer<double> distances;
  Buffer<int64_t> rows;
  std::vector<int64_t> starts;  // of each query's neighbours, and then their total
};

// `radii` has one value, or one for each query. `count_only` fills nothing but `starts`.
Within within(const Search& search, std::span<const double> radii, bool skip_self, bool count_only);

}  // namespace classica::neighbors
