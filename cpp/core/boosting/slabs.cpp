#include "core/boosting/slabs.h"

#include <algorithm>
#include <bit>
#include <numeric>

#include "core/boosting/peers.h"
#include "core/runtime/parallel.h"

namespace classica::boosting {
namespace {

constexpr size_t kMostSlabBytes = 64;

// Best fit, from the largest feature down. A bundle's cells cost time in every node, so few rows
// get small bundles.
std::vector<Bundle> bundle(std::vector<uint32_t> features, std::span<const Slabs::Place> places,
                           size_t n_rows) {
  const size_t most_cells = std::min<size_t>(256, n_rows / 32);
  std::ranges::stable_sort(features, std::greater(), [&](uint32_t f) { return places[f].size; });
  std::vector<Bundle> bundles;
  std::vector<std::vector<size_t>> with_cells(257);
  for (const uint32_t f : features) {
    size_t cells = most_cells / places[f].size, chosen = bundles.size();
    while (cells > 0 && with_cells[cells].empty()) --cells;
    if (cells > 0) {
      chosen = with_cells[cells].back();
      with_cells[cells].pop_back();
    } else {
      bundles.emplace_back();
    }
    bundles[chosen].features.push_back(f);
    with_cells[bundles[chosen].n_cells *= places[f].size].push_back(chosen);
  }
  return bundles;
}

void fill_tile(Slab& slab, const BinnedRows& rows, std::span<const Slabs::Place> places,
               size_t begin, size_t end) {
  constexpr size_t kTile = 256;
  const size_t stride = slab.stride;
  for (; begin < end; begin += kTile) {
    const size_t n = std::min(kTile, end - begin);
    for (size_t b = 0; b < slab.bundles.size(); ++b) {
      uint8_t cells[kTile] = {}, digit = 1;
      for (const uint32_t f : slab.bundles[b].features) {
        const uint8_t* bins = rows.column(f).bins + begin;
        for (size_t i = 0; i < n; ++i) cells[i] += bins[i] * digit;
        digit *= places[f].size;
      }
      uint8_t* out = &slab.bytes[begin * stride + b];
      for (size_t i = 0; i < n; ++i) out[i * stride] = cells[i];
    }
  }
}

void fill_sparse(Slab& slab, const BinnedRows& rows, std::span<const Slabs::Place> places) {
  slab.starts.assign(rows.size() + 2, 0);
  for (const uint32_t f : slab.features) {
    for (const uint32_t row : rows.column(f).rows) ++slab.starts[row + 2];
  }
  std::partial_sum(slab.starts.begin(), slab.starts.end(), slab.starts.begin());
  slab.entries.resize(slab.starts.back());
  for (const uint32_t f : slab.features) {
    const BinnedRows::Column& column = rows.column(f);
    for (size_t k = 0; k < column.rows.size(); ++k) {
      slab.entries[slab.starts[column.rows[k] + 1]++] =
          static_cast<uint32_t>(places[f].offset + column.entries[k]);
    }
  }
}

}  // namespace

Slabs::Slabs(const Context& context, const BinnedRows& rows, std::span<const Feature> features,
             const Peers* peers)
    : places(features.size()) {
  std::vector<double> with_missing(features.size());
  for (size_t f = 0; f < features.size(); ++f) with_missing[f] = rows.column(f).has_missing;
  add_up(peers, with_missing);
  std::vector<uint32_t> dense, sparse;
  for (uint32_t f = 0; f < features.size(); ++f) {
    const BinnedRows::Column& column = rows.column(f);
    places[f] = {0, features[f].n_bins + (with_missing[f] > 0), column.zero_bin};
    (column.bins ? dense : sparse).push_back(f);
  }
  const auto n_rows = static_cast<size_t>(most_of(peers, static_cast<double>(rows.size())));
  std::vector<Bundle> bundles = bundle(dense, places, n_rows);
  slabs.resize(ceil_div(bundles.size(), kMostSlabBytes));
  for (size_t b = 0; b < bundles.size(); ++b) {
    Slab& slab = slabs[b % slabs.size()];
    slab.features.insert(slab.features.end(), bundles[b].features.begin(),
                         bundles[b].features.end());
    slab.bundles.push_back(std::move(bundles[b]));
  }
  if (!sparse.empty()) slabs.emplace_back().features = sparse;

  for (Slab& slab : slabs) {
    std::ranges::sort(slab.features);
    slab.begin = n_entries;
    for (const uint32_t f : slab.features) {
      places[f].offset = n_entries - slab.begin;
      n_entries += slab.is_sparse() ? places[f].size : round_up(places[f].size, kPadding);
    }
    slab.end = n_entries = round_up(n_entries, kPadding);
    most_slab_entries = std::max(most_slab_entries, slab.end - slab.begin);
    if (slab.is_sparse()) {
      fill_sparse(slab, rows, places);
      continue;
    }
    slab.stride = std::bit_ceil(slab.bundles.size());
    slab.bytes.resize(rows.size() * slab.stride);
    parallel_chunks(context, rows.size(), 2048, [&](size_t begin, size_t end, int) {
      fill_tile(slab, rows, places, begin, end);
    });
  }
}

}  // namespace classica::boosting
