#include "core/cluster/density.h"

namespace classica::cluster {
namespace {

using neighbors::Neighbor;
using Found = std::span<const Neighbor>;

constexpr size_t kMostSeeds = 12;

// Asks for more and more neighbours of each point, until settle(point, found) returns true or
// there are no more.
template <class Settle>
void search_until(const neighbors::Search& search, neighbors::Request request,
                  const Settle& settle) {
  std::vector<int32_t> unsettled;
  for (;; request.k *= 3) {
    request.k = std::min(request.k, search.n_points);
    std::vector<uint8_t> wants_more(search.n_points, 0);
    search.run(request, [&](size_t point, Found found) {
      if (!settle(point, found) && found.size() == request.k) wants_more[point] = 1;
    });
    unsettled.clear();
    for (size_t point = 0; point < search.n_points; ++point) {
      if (wants_more[point]) unsettled.push_back(static_cast<int32_t>(point));
    }
    if (unsettled.empty() || request.k == search.n_points) return;
    request.subset = unsettled;
  }
}

// The neighbours that most points need in order to gather min_samples.
size_t usual_count(std::span<const double> weights, double min_samples, size_t n) {
  const double mean =
      weights.empty() ? 1 : std::accumulate(weights.begin(), weights.end(), 0.0) / n;
  const double count = min_samples / (mean < 1 ? mean : std::max(mean / 3, 1.0));
  return static_cast<size_t>(std::max(std::min(std::ceil(count), static_cast<double>(n)), 2.0));
}

}  // namespace

Density measure_density(const neighbors::Search& search, std::span<const double> weights,
                        double min_samples, double limit) {
  const size_t n = search.n_points;
  neighbors::Request request;
  request.k = usual_count(weights, min_samples, n);
  request.limit = limit;
  const size_t width = std::min(request.k - 1, kMostSeeds);
  Density density{Buffer<double>(n), Buffer<double>(n), Buffer<int32_t>(n * width), width, limit};
  const double enough = min_samples * (1 - 1e-12);  // ten weights of 0.1 make 1

  search_until(search, request, [&](size_t point, Found found) {
    size_t count = 0;
    double total = 0;
    for (; count < found.size() && total < enough; ++count) {
      total += weights.empty() ? 1 : weights[found[count].row];
    }
    const bool has_core = total >= enough;
    density.core[point] = has_core ? found[count - 1].distance : kInfinity;
    density.reach[point] = kInfinity;
    const std::span<int32_t> seeds = density.seeds_of(point);
    size_t n_seeds = 0;
    if (has_core && (weights.empty() || weights[point] > 0)) {
      count = std::min(std::max<size_t>(count, 2), found.size());
      density.reach[point] = limit < kInfinity ? limit : found[count - 1].distance;
      // The far ones first, as they are the last to fall inside the point's own component.
      const size_t step = ceil_div(count, width + 1);
      for (size_t i = 0; i < count && n_seeds < width; i += step) {
        const int32_t other = found[count - 1 - i].row;
        if (static_cast<size_t>(other) != point) seeds[n_seeds++] = other;
      }
    }
    if (n_seeds < width) seeds[n_seeds] = -1;
    return has_core;
  });
  return density;
}

void attach_outsiders(const neighbors::Search& search, const Density& density,
                      const Precedes& precedes, std::vector<Edge>& edges) {
  std::vector<int32_t> outsiders;
  for (size_t point = 0; point < density.size(); ++point) {
    if (!density.is_member(point)) outsiders.push_back(static_cast<int32_t>(point));
  }
  if (outsiders.empty() || outsiders.size() == density.size()) return;
  neighbors::Request request;
  request.k = density.width + 2;
  request.limit = density.limit;
  request.subset = outsiders;
  std::vector<Edge> ties(density.size(), Edge{-1, -1, 0});
  search_until(search, request, [&](size_t point, Found found) {
    const Neighbor* host = nullptr;
    for (const Neighbor& other : found) {
      if (host && other.distance > host->distance) break;
      if (density.is_member(other.row) && (!host || precedes(other.row, host->row))) host = &other;
    }
    if (!host) return false;
    ties[point] = {static_cast<int32_t>(point), host->row,
                   std::max(host->distance, density.core[host->row])};
    return found.back().distance > host->distance;  // else more may be as near
  });
  for (const int32_t point : outsiders) {
    if (ties[point].a >= 0) edges.push_back(ties[point]);
  }
}

}  // namespace classica::cluster
