#include "core/neighbors/search.h"

#include <numeric>

#include "core/runtime/errors.h"

namespace classica::neighbors {
namespace {

constexpr auto kNearer = [](const Neighbor& a, const Neighbor& b) {
  return a.distance < b.distance || (a.distance == b.distance && a.row < b.row);
};

}  // namespace

void Shortlist::reset(size_t k, double limit) {
  items_.clear();
  k_ = k;
  limit_ = limit;
}

double Shortlist::offer(double distance, int32_t row) {
  if (distance <= limit_) {
    items_.push_back({distance, row});
    if (items_.size() >= 2 * k_) trim();
  }
  return limit_;
}

void Shortlist::trim() {
  std::nth_element(items_.begin(), items_.begin() + (k_ - 1), items_.end(), kNearer);
  items_.resize(k_);
  limit_ = items_.back().distance;
}

std::span<const Neighbor> Shortlist::sorted() {
  if (items_.size() > k_ + 16) trim();
  std::sort(items_.begin(), items_.end(), kNearer);
  return {items_.data(), std::min(k_, items_.size())};
}

Nearest nearest(const Search& search, size_t k, bool skip_self) {
  require(k > 0 && k + skip_self <= search.n_points, "there are fewer points than neighbours");
  Nearest result{Buffer<double>(search.n_queries * k), Buffer<int64_t>(search.n_queries * k)};
  Request request;
  request.k = k + skip_self;
  search.run(request, [&](size_t query, std::span<const Neighbor> found) {
    size_t at = query * k;
    const size_t end = at + k;
    for (const Neighbor& neighbor : found) {
      if (at == end || (skip_self && static_cast<size_t>(neighbor.row) == query)) continue;
      result.distances[at] = search.metric.distance(neighbor.distance);
      result.rows[at++] = neighbor.row;
    }
    require(at == end,
            "A row of the precomputed graph stores fewer distances than n_neighbors. Store more "
            "neighbours, or ask for fewer.");
    require(result.distances[end - 1] < kInfinity,
            "A distance is too large for float64. Rescale the columns, or lower p.");
  });
  return result;
}

Within within(const Search& search, std::span<const double> radii, bool skip_self,
              bool count_only) {
  require(radii.size() == 1 || radii.size() == search.n_queries, "expected one radius a query");
  std::vector<double> limits;
  for (const double radius : radii) limits.push_back(search.metric.reduce(radius));
  Request request;
  if (limits.size() == 1) request.limit = limits[0];
  if (limits.size() > 1) request.limits = limits.data();

  Within result;
  result.starts.assign(search.n_queries + 1, 0);
  std::vector<std::vector<Neighbor>> lists(count_only ? 0 : search.n_queries);
  search.run(request, [&](size_t query, std::span<const Neighbor> found) {
    const auto is_other = [&](const Neighbor& neighbor) {
      return !skip_self || static_cast<size_t>(neighbor.row) != query;
    };
    result.starts[query + 1] = std::count_if(found.begin(), found.end(), is_other);
    if (count_only) return;
    lists[query].resize(result.starts[query + 1]);
    std::copy_if(found.begin(), found.end(), lists[query].begin(), is_other);
  });
  std::partial_sum(result.starts.begin(), result.starts.end(), result.starts.begin());
  if (count_only) return result;
  result.distances.resize(result.starts.back());
  result.rows.resize(result.starts.back());
  size_t at = 0;
  for (const std::vector<Neighbor>& list : lists) {
    for (const Neighbor& neighbor : list) {
      result.distances[at] = search.metric.distance(neighbor.distance);
      result.rows[at++] = neighbor.row;
    }
  }
  return result;
}

}  // namespace classica::neighbors
