#include "core/boosting/row_lists.h"

#include <algorithm>
#include <numeric>

#include "core/boosting/gradients.h"
#include "core/runtime/parallel.h"
#include "core/runtime/random.h"
#include "core/simd/dispatch.h"

namespace classica::boosting {
namespace {

constexpr size_t kGrain = GradientRows::kMost, kSlack = 64;
constexpr size_t kLeastBlockRows = 2048, kMostBlockRows = 1 << 15;

}  // namespace

Blocks::Blocks(size_t n_rows, int threads)
    : n_rows(n_rows),
      count(std::min(round_up(ceil_div(n_rows, kMostBlockRows), threads),
                     ceil_div(n_rows, kLeastBlockRows))) {}

size_t Blocks::begin(size_t block) const {
  return std::min(n_rows, ceil_div(n_rows, kGrain) * block / count * kGrain);
}

RowLists::RowLists(const BinnedRows& rows, Blocks blocks)
    : binned_(rows), blocks_(blocks), lists_(blocks.count) {
  for (size_t block = 0; block < blocks.count; ++block) {
    lists_[block].places.resize(blocks.end(block) - blocks.begin(block) + kSlack, 0);
    lists_[block].spare.resize(lists_[block].places.size());
  }
}

void RowLists::start(size_t block) {
  List& list = lists_[block];
  std::iota(list.places.begin(), list.places.end(), uint16_t{0});
  list.ranges.assign(1, {0, static_cast<uint32_t>(list.places.size() - kSlack)});
}

void RowLists::start(size_t block, double share, uint64_t seed, RowLists& rest) {
  uint16_t *in = lists_[block].places.data(), *out = rest.lists_[block].places.data();
  const size_t first = blocks_.begin(block), n = blocks_.end(block) - first;
  const auto limit = static_cast<uint32_t>(share * 0x1p32);
  uint32_t n_in = 0;
  uint64_t bits = 0;
  for (size_t i = 0; i < n; ++i) {
    bits = i % 2 ? bits >> 32 : mix_bits(seed + (first + i) * 0x9e3779b97f4a7c15);
    in[n_in] = out[i - n_in] = static_cast<uint16_t>(i);
    n_in += static_cast<uint32_t>(bits) < limit;
  }
  lists_[block].ranges.assign(1, {0, n_in});
  rest.lists_[block].ranges.assign(1, {0, static_cast<uint32_t>(n - n_in)});
}

void RowLists::divide(size_t block, std::span<const Division> divisions) {
  const auto partition = simd::kernels<PartitionKernels>().partition;
  List& list = lists_[block];
  const size_t first = blocks_.begin(block), last = blocks_.end(block);
  for (const Division& division : divisions) {
    const auto [begin, end] = list.ranges[division.node];
    uint32_t middle = begin;
    if (begin < end) {
      const uint8_t* bins = binned_.bins(division.feature, first, last, list.bins);
      middle += partition(&list.places[begin], end - begin, end - begin == last - first, bins,
                          division.right_bins, list.spare.data());
      std::copy_n(list.spare.data(), end - middle, &list.places[middle]);
    }
    if (list.ranges.size() < division.left + 2) list.ranges.resize(division.left + 2);
    list.ranges[division.left] = {begin, middle};
    list.ranges[division.left + 1] = {middle, end};
  }
}

}  // namespace classica::boosting
