#include "core/boosting/column_choice.h"

#include <algorithm>
#include <cmath>

#include "core/runtime/random.h"

namespace classica::boosting {
namespace {

// Keeps a random share of the set flags, and at least one (Knuth's selection sampling).
void thin(std::vector<uint8_t>& flags, double share, uint64_t seed) {
  if (share >= 1) return;
  auto left = static_cast<uint32_t>(std::ranges::count(flags, 1));
  auto wanted = static_cast<uint32_t>(std::max(1.0, std::round(share * left)));
  Random random(seed);
  for (uint8_t& flag : flags) {
    if (flag) wanted -= flag = random.below(left--) < wanted;
  }
}

}  // namespace

ColumnChoice::ColumnChoice(const Options& options, size_t n_columns)
    : options_(options), in_tree_(n_columns, 1), sets_(options.interactions) {
  for (auto& set : sets_) std::ranges::sort(set);
}

bool ColumnChoice::allows_all() const {
  return sets_.empty() && options_.tree_column_share >= 1 && options_.split_column_share >= 1;
}

void ColumnChoice::start_tree(uint64_t seed) {
  if (options_.tree_column_share >= 1) return;
  std::ranges::fill(in_tree_, 1);
  thin(in_tree_, options_.tree_column_share, seed);
}

std::vector<uint8_t> ColumnChoice::for_node(std::span<const uint32_t> used, uint64_t seed) const {
  std::vector<uint8_t> allowed = sets_.empty() ? in_tree_ : std::vector<uint8_t>(in_tree_.size());
  for (const auto& set : sets_) {
    const auto has = [&](uint32_t column) { return std::ranges::binary_search(set, column); };
    if (!std::ranges::all_of(used, has)) continue;
    for (const uint32_t column : set) allowed[column] = in_tree_[column];
  }
  thin(allowed, options_.split_column_share, seed);
  return allowed;
}

}  // namespace classica::boosting
