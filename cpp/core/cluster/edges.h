#pragma once

#include <cstdint>
#include <numeric>
#include <vector>

#include "core/runtime/context.h"

namespace classica::cluster {

struct Edge {
  int32_t a, b;
  double length;
};

// Sorts by length. The order of equal edges depends on the input alone.
void sort_edges(const Context& context, std::vector<Edge>& edges);

// Union-find, by size and with path halving.
class DisjointSets {
 public:
  explicit DisjointSets(size_t n) : parents_(n, -1) {}

  int32_t find(int32_t item) {
    for (int32_t parent; (parent = parents_[item]) >= 0;) {
      if (parents_[parent] < 0) return parent;
      item = parents_[item] = parents_[parent];
    }
    return item;
  }

  // Takes two different roots, and returns the root of their union.
  int32_t join_roots(int32_t a, int32_t b) {
    if (parents_[a] > parents_[b]) std::swap(a, b);
    parents_[a] += parents_[b];
    parents_[b] = a;
    return a;
  }

  // Returns false if they were in one set already.
  bool join(int32_t a, int32_t b) {
    a = find(a);
    b = find(b);
    if (a != b) join_roots(a, b);
    return a != b;
  }

  // Numbers the sets in the order of their first items, and returns how many there are.
  size_t number(std::vector<int32_t>& set_of_item);

 private:
  std::vector<int32_t> parents_;  // a root holds minus its size
};

}  // namespace classica::cluster
