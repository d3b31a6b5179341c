#pragma once

#include <span>
#include <vector>

#include "core/boosting/binned_rows.h"

namespace classica::boosting {

struct BinSet {
  uint8_t bits[32] = {};

  void add(size_t bin) { bits[bin / 8] |= 1 << bin % 8; }
  bool has(size_t bin) const { return bits[bin / 8] >> bin % 8 & 1; }
};

// Sends a node's rows to the nodes `left` and `left + 1`.
struct Division {
  uint32_t node, left, feature;
  BinSet right_bins;
};

// Runs of rows that one thread works on at a time. A row's place in its block fits 16 bits.
struct Blocks {
  Blocks(size_t n_rows, int threads);

  size_t begin(size_t block) const;
  size_t end(size_t block) const { return begin(block + 1); }

  size_t n_rows, count;
};

// Which rows are in each node of a tree, block by block. The root is node 0.
class RowLists {
 public:
  RowLists(const BinnedRows& rows, Blocks blocks);

  const Blocks& blocks() const { return blocks_; }

  // Puts all of a block's rows in the root.
  void start(size_t block);
  // Puts a random share of them there, and the others in the root of `rest`.
  void start(size_t block, double share, uint64_t seed, RowLists& rest);

  void divide(size_t block, std::span<const Division> divisions);

  // Places in the block.
  std::span<const uint16_t> rows(size_t block, size_t node) const {
    const auto [begin, end] = lists_[block].ranges[node];
    return {lists_[block].places.data() + begin, end - begin};
  }

 private:
  struct Range {
    uint32_t begin, end;
  };
  struct alignas(64) List {
    Buffer<uint16_t> places, spare;
    Buffer<uint8_t> bins;
    std::vector<Range> ranges;  // by node
  };

  const BinnedRows& binned_;
  Blocks blocks_;
  std::vector<List> lists_;
};

struct PartitionKernels {
  // Keeps the places that go left, in order, writes the others to `right`, and counts the first.
  // `right` has room for a vector more. If `in_order`, the places are 0, 1, 2 and so on.
  size_t (*partition)(uint16_t* places, size_t n, bool in_order, const uint8_t* bins,
                      const BinSet& right_bins, uint16_t* right);
};

}  // namespace classica::boosting
