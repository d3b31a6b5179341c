#include "core/boosting/peers.h"

#include <algorithm>

#include "core/runtime/errors.h"

namespace classica::boosting {

void add_up(const Peers* peers, std::span<double> values) {
  if (!peers) return;
  const std::vector<double> all = peers->gather(values);
  std::ranges::fill(values, 0);
  for (size_t k = 0; k < all.size(); ++k) values[k % values.size()] += all[k];
}

double sum_of(const Peers* peers, double value) {
  add_up(peers, {&value, 1});
  return value;
}

double most_of(const Peers* peers, double value) {
  return peers ? std::ranges::max(peers->gather({&value, 1})) : value;
}

void pool(const Peers* peers, std::span<std::vector<Weighted>> lists, size_t most) {
  if (!peers) return;
  std::vector<double> message;  // triples of list, value and weight
  for (size_t k = 0; k < lists.size(); ++k) {
    const std::vector<Weighted> items = std::move(lists[k]);
    lists[k].clear();
    const size_t n_runs = std::min(most, items.size());
    for (size_t run = 0; run < n_runs; ++run) {
      size_t at = run * items.size() / n_runs;
      const size_t end = (run + 1) * items.size() / n_runs;
      const double weight = weight_of(std::span(items).subspan(at, end - at));
      for (double passed = items[at].weight; passed < weight / 2 && at + 1 < end;) {
        passed += items[++at].weight;
      }
      message.insert(message.end(), {static_cast<double>(k), items[at].value, weight});
    }
  }
  const std::vector<double> all = peers->gather(message);
  for (size_t at = 0; at + 2 < all.size(); at += 3) {
    require(all[at] >= 0 && all[at] < static_cast<double>(lists.size()), "the peers disagree");
    lists[static_cast<size_t>(all[at])].push_back({all[at + 1], all[at + 2]});
  }
}

}  // namespace classica::boosting
