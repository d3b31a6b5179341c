#pragma once

#include <span>

namespace classica::boosting {

struct Weighted {
  double value, weight;
};

double weight_of(std::span<const Weighted> items);

// The value that minimises the pinball loss, or the middle of those that do. Reorders `items`.
double quantile(std::span<Weighted> items, double level);

// One step towards the minimum of Huber's loss, from the median (Friedman 2001).
double huber_centre(std::span<Weighted> items, double limit);

}  // namespace classica::boosting
