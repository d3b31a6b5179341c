#include "core/tree/ranker.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <numeric>
#include <vector>

namespace classica::tree {
namespace {

constexpr uint64_t kMissingKey = ~uint64_t{0}, kSign = uint64_t{1} << 63;

// An integer that sorts as the value does. Both zeros share one, and it is never 0.
uint64_t key_of(double value) {
  const auto bits = std::bit_cast<uint64_t>(value + 0.0);
  const uint64_t key = bits ^ (static_cast<uint64_t>(static_cast<int64_t>(bits) >> 63) | kSign);
  return std::isnan(value) ? kMissingKey : key;
}

double value_of(uint64_t key) { return std::bit_cast<double>(key & kSign ? key ^ kSign : ~key); }

// Sorts by the top 33 bits.
void radix_sort(Buffer<uint64_t>& entries, Buffer<uint64_t>& spare) {
  if (entries.size() < 256) return std::ranges::sort(entries), void();
  constexpr int kDigit = 11;
  const auto digit = [](uint64_t entry, int pass) { return entry >> (31 + pass * kDigit) & 2047; };
  std::array<std::array<uint32_t, 1 << kDigit>, 3> starts{};
  for (const uint64_t entry : entries) {
    for (int pass = 0; pass < 3; ++pass) ++starts[pass][digit(entry, pass)];
  }
  spare.resize(entries.size());
  for (int pass = 0; pass < 3; ++pass) {
    std::exclusive_scan(starts[pass].begin(), starts[pass].end(), starts[pass].begin(), 0U);
    for (const uint64_t entry : entries) spare[starts[pass][digit(entry, pass)]++] = entry;
    entries.swap(spare);
  }
}

}  // namespace

void Ranker::rank(std::span<const double> values) {
  ranks.resize(values.size());
  distinct.clear();
  if (!rank_by_hashing(values)) rank_by_sorting(values);
}

// Gives up once there are so many distinct values that sorting is faster.
bool Ranker::rank_by_hashing(std::span<const double> values) {
  const size_t n_slots = std::bit_ceil(std::clamp<size_t>(values.size() / 2, 8, 1 << 15));
  const int shift = 64 - std::countr_zero(n_slots);
  spare_.assign(n_slots, 0);
  std::vector<std::pair<uint64_t, uint32_t>> found;
  for (size_t i = 0; i < values.size(); ++i) {
    const uint64_t key = key_of(values[i]);
    size_t slot = (key ^ key >> 32) * 0x9e3779b97f4a7c15 >> shift;
    while (spare_[slot] != key) {
      if (spare_[slot] != 0) {
        slot = (slot + 1) & (n_slots - 1);
        continue;
      }
      if (found.size() == n_slots / 4 || (found.size() == 512 && i < 530)) return false;
      spare_[slot] = key;
      found.emplace_back(key, slot);
    }
    ranks[i] = static_cast<uint32_t>(slot);
  }
  std::ranges::sort(found);
  for (const auto& [key, slot] : found) {
    spare_[slot] = distinct.size();
    if (key != kMissingKey) distinct.push_back(value_of(key));
  }
  for (uint32_t& rank : ranks) rank = static_cast<uint32_t>(spare_[rank]);
  return true;
}

// Sorts (leading bits of the key, row) pairs, then settles the rows whose leading bits tie.
void Ranker::rank_by_sorting(std::span<const double> values) {
  uint64_t lowest = kMissingKey, highest = 0;
  for (const double value : values) {
    lowest = std::min(lowest, key_of(value));
    highest = std::max(highest, std::isnan(value) ? 0 : key_of(value));
  }
  constexpr uint64_t kRow = (uint64_t{1} << 31) - 1;
  const int shift = std::countl_zero((highest - lowest) | 1);
  entries_.resize(values.size());
  size_t n_present = 0;
  for (size_t i = 0; i < values.size(); ++i) {
    entries_[n_present] = ((key_of(values[i]) - lowest) << shift & ~kRow) | i;
    n_present += !std::isnan(values[i]);
  }
  entries_.resize(n_present);
  radix_sort(entries_, spare_);

  const auto value_at = [&](uint64_t entry) { return values[entry & kRow]; };
  distinct.resize(n_present);
  std::ranges::transform(entries_, distinct.begin(), value_at);
  for (size_t i = 1; i < n_present; ++i) {
    if (distinct[i - 1] <= distinct[i]) continue;
    const uint64_t leading = entries_[i] & ~kRow;
    size_t begin = i, end = i;
    while (begin > 0 && (entries_[begin - 1] & ~kRow) == leading) --begin;
    while (end < n_present && (entries_[end] & ~kRow) == leading) ++end;
    const std::span run(&entries_[begin], end - begin);
    std::ranges::sort(run, {}, value_at);
    std::ranges::transform(run, &distinct[begin], value_at);
    i = end;
  }

  uint32_t rank = 0;
  double previous = n_present ? distinct[0] : 0;
  for (size_t i = 0; i < n_present; ++i) {
    rank += distinct[i] != previous;
    distinct[rank] = previous = distinct[i];
    ranks[entries_[i] & kRow] = rank;
  }
  distinct.resize(n_present ? rank + 1 : 0);
  for (size_t i = 0; i < values.size() && n_present < values.size(); ++i) {
    if (std::isnan(values[i])) ranks[i] = static_cast<uint32_t>(distinct.size());
  }
}

}  // namespace classica::tree
