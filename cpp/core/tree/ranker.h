#pragma once

#include <cstdint>
#include <span>

#include "core/runtime/buffer.h"

namespace classica::tree {

// Replaces values by their ranks among the distinct ones, so that later work is on small integers
// and yet keeps every distinction of float64. One ranker serves many columns in turn.
class Ranker {
 public:
  void rank(std::span<const double> values);

  Buffer<double> distinct;  // ascending, without NaN
  Buffer<uint32_t> ranks;   // NaN has the rank distinct.size()

 private:
  bool rank_by_hashing(std::span<const double> values);
  void rank_by_sorting(std::span<const double> values);

  Buffer<uint64_t> entries_, spare_;
};

}  // namespace classica::tree
