#pragma once

#include <cstdint>
#include <vector>

#include "core/runtime/buffer.h"
#include "core/tree/grow/problem.h"

namespace classica::tree {

// Which rows each tree of a forest is grown on.
class Bootstrap {
 public:
  // With n_draws = 0, every tree has all rows. Otherwise rows are drawn in proportion to weight.
  Bootstrap(const Targets& targets, size_t n_rows, double n_draws, uint64_t seed);

  // How often each row is in a tree's sample. At least one is.
  void draw(size_t tree, Buffer<uint32_t>& draws) const;

 private:
  Targets targets_;
  size_t n_rows_;
  double n_draws_;
  uint64_t seed_;
  std::vector<double> expected_draws_;  // if the rows have weights
};

}  // namespace classica::tree
