#include "core/boosting/histogram.h"

#include <algorithm>
#include <array>
#include <utility>

#include "core/runtime/parallel.h"
#include "core/runtime/prefetch.h"
#include "core/simd/dispatch.h"

namespace classica::boosting {
namespace {

constexpr size_t kMostWidth = 12;  // bundles in one pass, whose cells stay in the first cache
constexpr size_t kCellStride = 256 + 8;
constexpr size_t kAhead = 64;
constexpr size_t kMostRows = Packing::kMostRowsInWord;

// The hot loop of the fit.
template <size_t kWidth, bool kPrefetch>
void add_rows(const uint32_t* rows, size_t n, const uint8_t* bytes, size_t stride,
              const int64_t* words, int64_t* __restrict cells) {
  const uint32_t* ahead = rows + kAhead;
  for (size_t i = 0; i < n; ++i) {
    if constexpr (kPrefetch) {
      prefetch(bytes + ahead[i] * stride);
      prefetch(words + ahead[i]);
    }
    const uint8_t* row = bytes + rows[i] * stride;
    const int64_t word = words[rows[i]];
    for (size_t k = 0; k < kWidth; ++k) (cells + k * kCellStride)[row[k]] += word;
  }
}

template <bool kPrefetch, size_t... kWidths>
constexpr auto adders(std::index_sequence<kWidths...>) {
  return std::array{add_rows<kWidths + 1, kPrefetch>...};
}

// Takes the highest digit off a bundle's cells. The cells' sums by that digit go to `totals`.
void fold(int64_t* __restrict cells, size_t n_lower, size_t n_values, int64_t* __restrict totals) {
  for (size_t k = 0; k < n_lower; ++k) totals[0] += cells[k];
  for (size_t value = 1; value < n_values; ++value) {
    int64_t* __restrict run = cells + value * n_lower;
    int64_t total = 0;
    for (size_t k = 0; k < n_lower; ++k) {
      total += run[k];
      cells[k] += std::exchange(run[k], 0);
    }
    totals[value] = total;
  }
}

}  // namespace

HistogramSummer::HistogramSummer(const Slabs& slabs)
    : slabs_(slabs), rows_(kMostRows + kAhead, 0), cells_((kMostWidth + 1) * kCellStride, 0) {}

void HistogramSummer::sum(const Context& context, const Slab& slab,
                          const PackedGradients& gradients, const RowLists& lists, size_t node,
                          size_t first_block, size_t step, Histogram out) {
  if (slab.is_sparse()) {
    std::fill_n(out.gradients, slab.end - slab.begin, 0);
    std::fill_n(out.masses, slab.end - slab.begin, 0);
    sparse_total_ = {};
  }
  size_t n = 0;
  bool is_first = true;
  const auto flush = [&] {
    slab.is_sparse() ? add_sparse(slab, gradients, n, out)
                     : add_dense(slab, gradients, n, is_first, out);
    n = 0;
    is_first = false;
  };
  for (size_t block = first_block; block < lists.blocks().count; block += step) {
    const auto first_row = static_cast<uint32_t>(lists.blocks().begin(block));
    for (auto places = lists.rows(block, node); !places.empty();) {
      if (n == kMostRows) {
        flush();
        context.checkpoint();
      }
      const size_t taken = std::min(places.size(), kMostRows - n);
      uint32_t* rows = &rows_[n];
      for (size_t i = 0; i < taken; ++i) rows[i] = first_row + places[i];
      n += taken;
      places = places.subspan(taken);
    }
  }
  flush();
  if (slab.is_sparse()) cumulate_sparse(slab, out);
}

void HistogramSummer::add_dense(const Slab& slab, const PackedGradients& gradients, size_t n,
                                bool is_first, Histogram out) {
  static constexpr auto kNear = adders<false>(std::make_index_sequence<kMostWidth>());
  static constexpr auto kFar = adders<true>(std::make_index_sequence<kMostWidth>());
  const auto cumulate = simd::kernels<HistogramKernels>().cumulate;
  const Packing& packing = gradients.packing;
  const size_t n_bundles = slab.bundles.size(), n_passes = ceil_div(n_bundles, kMostWidth);
  const bool scattered = n > 0 && rows_[n - 1] - rows_[0] > n + n / 2;
  int64_t* totals = &cells_[kMostWidth * kCellStride];

  const auto add = [&](size_t first, size_t width, const int64_t* words, int64_t* plane) {
    (scattered ? kFar : kNear)[width - 1](rows_.data(), n, &slab.bytes[first], slab.stride, words,
                                          cells_.data());
    for (size_t k = 0; k < width; ++k) {
      const Bundle& bundle = slab.bundles[first + k];
      int64_t* cells = &cells_[k * kCellStride];
      size_t n_cells = bundle.n_cells;
      for (size_t digit = bundle.features.size(); digit-- > 0;) {
        const Slabs::Place& place = slabs_.places[bundle.features[digit]];
        if (digit > 0) fold(cells, n_cells /= place.size, place.size, totals);
        cumulate(digit > 0 ? totals : cells, place.size, packing, !is_first, plane + place.offset,
                 out.masses + place.offset);
      }
    }
  };
  for (size_t pass = 0; pass < n_passes; ++pass) {
    const size_t first = n_bundles * pass / n_passes,
                 width = n_bundles * (pass + 1) / n_passes - first;
    add(first, width, gradients.words.data(), out.gradients);
    if (packing.gradient_shift == 0) add(first, width, gradients.second_words.data(), out.masses);
  }
}

void HistogramSummer::add_sparse(const Slab& slab, const PackedGradients& gradients, size_t n,
                                 Histogram out) {
  const Packing& packing = gradients.packing;
  for (size_t i = 0; i < n; ++i) {
    const uint32_t row = rows_[i];
    prefetch(slab.entries.data() + slab.starts[rows_[i + 4]]);
    const int64_t word = gradients.words[row];
    const int64_t hessian =
        (word & ((int64_t{1} << packing.gradient_shift) - 1)) >> Packing::kCountBits;
    const int64_t gradient = word >> packing.gradient_shift;
    const int64_t mass = packing.gradient_shift > 0 ? hessian << packing.hessian_shift | 1
                                                    : gradients.second_words[row];
    for (size_t k = slab.starts[row], end = slab.starts[row + 1]; k < end; ++k) {
      out.gradients[slab.entries[k]] += gradient;
      out.masses[slab.entries[k]] += mass;
    }
    sparse_total_.gradient += gradient;
    sparse_total_.mass += mass;
  }
}

// The bin of zero gets the rows that no entry lists.
void HistogramSummer::cumulate_sparse(const Slab& slab, Histogram out) const {
  for (const uint32_t f : slab.features) {
    const auto [offset, size, zero_bin] = slabs_.places[f];
    const auto cumulate = [&](int64_t* bins, int64_t total) {
      for (size_t b = 1; b < zero_bin; ++b) bins[b] += bins[b - 1];
      for (size_t b = size; b-- > zero_bin;) total -= std::exchange(bins[b], total);
    };
    cumulate(out.gradients + offset, sparse_total_.gradient);
    cumulate(out.masses + offset, sparse_total_.mass);
  }
}

}  // namespace classica::boosting
