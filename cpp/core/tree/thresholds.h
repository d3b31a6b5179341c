#pragma once

#include <cmath>
#include <cstddef>
#include <cstdint>
#include <span>

namespace classica::tree {

// Up to 255 ascending thresholds, laid out to turn many numbers into bytes.
struct Thresholds {
  static constexpr size_t kMost = 255;

  explicit Thresholds(std::span<const double> ascending);

  // For each value, the number of thresholds below it, or `missing` for NaN. Returns whether any
  // value was NaN.
  bool count_below(const double* values, size_t n, uint8_t missing, uint8_t* out) const;

  // The same for one value that is not NaN.
  uint8_t count_below(double value) const {
    size_t place = 1;
    for (int level = 0; level < depth; ++level) place += place + !(nodes[place] >= value);
    return static_cast<uint8_t>(place - (size_t{1} << depth));
  }

  int depth = 0;
  // A complete search tree by levels: the children of i are 2i and 2i + 1, and the root is 1.
  alignas(64) double nodes[kMost + 1];
};

struct ThresholdKernels {
  bool (*count_below)(const Thresholds&, const double*, size_t, uint8_t, uint8_t*);
};

}  // namespace classica::tree
