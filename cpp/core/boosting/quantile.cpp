#include "core/boosting/quantile.h"

#include <algorithm>
#include <cmath>

#include "core/runtime/random.h"

namespace classica::boosting {
namespace {

// Moves the items that pass to the front, with no branch on the data, and counts them.
template <class Passes>
size_t bring_forward(std::span<Weighted> items, const Passes& passes) {
  size_t n = 0;
  for (Weighted& item : items) {
    const Weighted moved = item;
    item = items[n];
    items[n] = moved;
    n += passes(moved.value);
  }
  return n;
}

}  // namespace

double weight_of(std::span<const Weighted> items) {
  double total = 0;
  for (const Weighted& item : items) total += item.weight;
  return total;
}

// Quickselect by weight.
double quantile(std::span<Weighted> items, double level) {
  if (items.empty()) return 0;
  const double total = weight_of(items), slack = total * 1e-12;
  double wanted = level * total, next = HUGE_VAL;  // `next` is the least value above `items`
  for (Random random(0);;) {
    const auto draw = [&] {
      return items[random.below(static_cast<uint32_t>(items.size()))].value;
    };
    const double a = draw(), b = draw(), c = draw();
    const double pivot = std::clamp(c, std::min(a, b), std::max(a, b));
    const size_t n_below = bring_forward(items, [&](double x) { return x < pivot; });
    const double below = weight_of(items.first(n_below));
    if (n_below > 0 && below >= wanted - slack) {
      items = items.first(n_below);
      next = pivot;
      continue;
    }
    items = items.subspan(n_below);
    const size_t n_equal = bring_forward(items, [&](double x) { return !(x > pivot); });
    wanted -= below + weight_of(items.first(n_equal));
    items = items.subspan(n_equal);
    if (wanted > slack && !items.empty()) continue;
    if (wanted < -slack) return pivot;
    for (const Weighted& item : items) next = std::min(next, item.value);
    return next < HUGE_VAL ? pivot / 2 + next / 2 : pivot;
  }
}

double huber_centre(std::span<Weighted> items, double limit) {
  if (items.empty()) return 0;
  const double median = quantile(items, 0.5);
  double pull = 0;
  for (const auto& [value, weight] : items)
    pull += weight * std::clamp(value - median, -limit, limit);
  return median + pull / weight_of(items);
}

}  // namespace classica::boosting
