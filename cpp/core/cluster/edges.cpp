#include "core/cluster/edges.h"

#include <bit>

#include "core/runtime/parallel.h"

namespace classica::cluster {

void sort_edges(const Context& context, std::vector<Edge>& edges) {
  // One pass deals the edges into buckets by the leading bits of their lengths.
  const auto bits = [](const Edge& edge) { return std::bit_cast<uint64_t>(edge.length + 0.0); };
  uint64_t low = UINT64_MAX, high = 0;
  for (const Edge& edge : edges) {
    if (edge.length > 0) low = std::min(low, bits(edge));
    high = std::max(high, bits(edge));
  }
  if (high == 0) return;
  const int wanted = std::min<int>(std::bit_width(edges.size()), 17);
  const int shift = std::max<int>(std::bit_width(high - low), wanted) - wanted;
  const auto bucket = [&](const Edge& edge) { return (std::max(bits(edge), low) - low) >> shift; };
  std::vector<uint32_t> starts(((high - low) >> shift) + 3, 0);
  for (const Edge& edge : edges) ++starts[bucket(edge) + 2];
  std::partial_sum(starts.begin(), starts.end(), starts.begin());
  std::vector<Edge> sorted(edges.size());
  for (const Edge& edge : edges) sorted[starts[bucket(edge) + 1]++] = edge;
  parallel_chunks(context, starts.size() - 2, 1024, [&](size_t begin, size_t end, int) {
    const auto shorter = [](const Edge& a, const Edge& b) { return a.length < b.length; };
    for (size_t i = begin; i < end; ++i) {
      const auto first = sorted.begin() + starts[i], last = sorted.begin() + starts[i + 1];
      if (!std::is_sorted(first, last, shorter)) std::sort(first, last, shorter);
    }
  });
  edges.swap(sorted);
}

size_t DisjointSets::number(std::vector<int32_t>& set_of_item) {
  set_of_item.assign(parents_.size(), -1);
  int32_t count = 0;
  for (size_t item = 0; item < parents_.size(); ++item) {
    int32_t& set = set_of_item[find(static_cast<int32_t>(item))];
    if (set < 0) set = count++;
    set_of_item[item] = set;
  }
  return count;
}

}  // namespace classica::cluster
