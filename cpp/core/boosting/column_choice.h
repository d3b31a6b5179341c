#pragma once

#include <cstdint>
#include <vector>

#include "core/boosting/problem.h"

namespace classica::boosting {

// Which columns a node may split on, by subsampling and interaction constraints.
class ColumnChoice {
 public:
  ColumnChoice(const Options& options, size_t n_columns);

  bool allows_all() const;

  void start_tree(uint64_t seed);

  // A flag for each column. `used` lists the columns of the splits above the node.
  std::vector<uint8_t> for_node(std::span<const uint32_t> used, uint64_t seed) const;

 private:
  const Options& options_;
  std::vector<uint8_t> in_tree_;
  std::vector<std::vector<uint32_t>> sets_;  // each one sorted
};

}  // namespace classica::boosting
