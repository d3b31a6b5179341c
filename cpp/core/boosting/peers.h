#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <vector>

#include "core/boosting/quantile.h"

namespace classica::boosting {

// Links processes that run one fit, each on its own rows. They see the same sums, so they take the
// same decisions and make the same calls, each from the thread that started its fit.
struct Peers {
  // Replaces the values by their sums over all peers.
  std::function<void(std::span<int64_t>)> add;
  // Returns the values of all peers, one after another, in the same order for each.
  std::function<std::vector<double>(std::span<const double>)> gather;
};

// Each of these is over all peers. With none, it leaves the values as they are.
void add_up(const Peers* peers, std::span<double> values);
double sum_of(const Peers* peers, double value);
double most_of(const Peers* peers, double value);

// Joins each list with those of the peers. A list of over `most` items is first thinned to one
// from each of that many runs, with the weight of its run.
void pool(const Peers* peers, std::span<std::vector<Weighted>> lists, size_t most);

}  // namespace classica::boosting
