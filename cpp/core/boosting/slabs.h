#pragma once

#include <vector>

#include "core/boosting/binned_rows.h"

namespace classica::boosting {

// Features that share one byte of a row, as the digits of a number, so that one addition counts
// the row in all of them. The first is the lowest digit.
struct Bundle {
  std::vector<uint32_t> features;
  uint32_t n_cells = 1;
};

// Features whose histograms are summed in one task, stored by row.
struct Slab {
  std::vector<uint32_t> features;
  size_t begin = 0, end = 0;  // of its entries in a histogram

  std::vector<Bundle> bundles;
  Buffer<uint8_t> bytes;  // rows by bundles
  size_t stride = 0;      // a power of two, so that a row lies in one cache line

  // The slab of sparse features has no bundles. For each row it lists entries, from `begin`.
  Buffer<size_t> starts;
  Buffer<uint32_t> entries;

  bool is_sparse() const { return bundles.empty(); }
};

// The training rows as the histograms read them, and each feature's place in a histogram.
struct Slabs {
  // A dense feature's entries are padded to a multiple of this.
  static constexpr size_t kPadding = 8;

  struct Place {
    size_t offset;  // from the start of the slab's entries
    uint32_t size;  // the bins, with the missing one if any row is in it
    uint32_t zero_bin;
  };

  Slabs(const Context& context, const BinnedRows& rows, std::span<const Feature> features,
        const Peers* peers);

  std::vector<Slab> slabs;
  std::vector<Place> places;  // by feature
  size_t n_entries = 0, most_slab_entries = 0;
};

}  // namespace classica::boosting
