#pragma once

#include <cmath>
#include <cstdint>
#include <vector>

namespace classica::tree {

struct Split {
  double score = -HUGE_VAL;
  uint32_t feature = 0;
  // Numeric: the highest code that goes left, and the threshold if it was drawn at random.
  int32_t code = 0;
  bool missing_left = false;
  double drawn_threshold = NAN;
  // Categorical: the codes on the lighter side, ascending. Levels absent from the node go left.
  std::vector<uint32_t> right_levels;

  bool exists() const { return score > -HUGE_VAL; }
};

}  // namespace classica::tree
