#include "core/boosting/binned_rows.h"

#include <algorithm>
#include <atomic>

#include "core/runtime/parallel.h"
#include "core/tree/thresholds.h"

namespace classica::boosting {
namespace {

constexpr size_t kTileRows = 512, kTileFeatures = 16;
constexpr size_t kLeastZerosPerEntry = 12;  // with fewer, a sparse column is faster as a dense one

}  // namespace

BinnedRows::BinnedRows(const Context& context, const Examples& examples,
                       const SparseColumns* sparse, std::span<const Feature> features,
                       bool is_training)
    : n_rows_(examples.size()), stride_(round_up(n_rows_, 64) + 64), columns_(features.size()) {
  sparse ? bin_sparse(context, examples, *sparse, features)
         : bin_dense(context, examples, features, is_training);
}

void BinnedRows::bin_dense(const Context& context, const Examples& examples,
                           std::span<const Feature> features, bool is_training) {
  bytes_.resize(stride_ * features.size());
  std::vector<tree::Thresholds> thresholds;
  thresholds.reserve(features.size());
  for (const Feature& feature : features) thresholds.emplace_back(feature.edges);
  std::vector<std::atomic<bool>> has_missing(features.size());

  const auto bin_tile = [&](size_t f, size_t begin, size_t n) {
    const Feature& feature = features[f];
    uint8_t* out = &bytes_[f * stride_ + begin];
    if (is_training && feature.kind == Feature::Kind::kEffects) {
      std::copy_n(&feature.training_bins[begin], n, out);
      return;
    }
    double values[kTileRows];
    const ColumnView& column = examples.features->columns[feature.column];
    if (examples.rows.empty()) {
      column.read(begin, n, values);
    } else {
      for (size_t i = 0; i < n; ++i) values[i] = column[examples.rows[begin + i]];
    }
    if (const int32_t n_levels = examples.features->n_levels[feature.column]) {
      for (size_t i = 0; i < n; ++i) out[i] = feature.bin_of_level[level_code(values[i], n_levels)];
    } else if (thresholds[f].count_below(values, n, feature.n_bins, out) && !has_missing[f]) {
      has_missing[f] = true;
    }
  };
  const size_t n_bands = ceil_div(features.size(), kTileFeatures);
  parallel_for(context, ceil_div(n_rows_, kTileRows) * n_bands, [&](size_t task, int) {
    const size_t begin = task / n_bands * kTileRows, first = task % n_bands * kTileFeatures;
    for (size_t f = first; f < std::min(first + kTileFeatures, features.size()); ++f) {
      bin_tile(f, begin, std::min(kTileRows, n_rows_ - begin));
    }
  });
  for (size_t f = 0; f < features.size(); ++f) {
    columns_[f].bins = &bytes_[f * stride_];
    columns_[f].has_missing = has_missing[f];
  }
}

void BinnedRows::bin_sparse(const Context& context, const Examples& examples,
                            const SparseColumns& table, std::span<const Feature> features) {
  constexpr uint32_t kUnused = UINT32_MAX;
  const size_t n_table_rows = examples.features->n_rows;
  std::vector<uint32_t> position(n_table_rows, kUnused);
  for (uint32_t i = 0; i < n_rows_; ++i) position[examples.row(i)] = i;
  std::vector<size_t> dense;
  for (size_t f = 0; f < features.size(); ++f) {
    if (table.rows(features[f].column).size() * kLeastZerosPerEntry > n_table_rows) {
      dense.push_back(f);
    }
  }
  bytes_.resize(stride_ * dense.size());

  parallel_chunks(context, features.size(), 16, [&](size_t begin, size_t end, int) {
    std::vector<uint8_t> bins;
    for (size_t f = begin; f < end; ++f) {
      const Feature& feature = features[f];
      Column& column = columns_[f];
      const auto rows = table.rows(feature.column);
      bins.resize(rows.size());
      column.has_missing = tree::Thresholds(feature.edges)
                               .count_below(table.values(feature.column).data(), rows.size(),
                                            feature.n_bins, bins.data());
      column.zero_bin = std::ranges::lower_bound(feature.edges, 0.0) - feature.edges.begin();
      uint8_t* out = nullptr;
      if (const auto at = std::ranges::lower_bound(dense, f); at != dense.end() && *at == f) {
        column.bins = out = &bytes_[(at - dense.begin()) * stride_];
        std::fill_n(out, n_rows_, column.zero_bin);
      }
      for (size_t k = 0; k < rows.size(); ++k) {
        const uint32_t i = position[rows[k]];
        if (i == kUnused || bins[k] == column.zero_bin) continue;
        if (out) {
          out[i] = bins[k];
        } else {
          column.rows.push_back(i);
          column.entries.push_back(bins[k]);
        }
      }
    }
  });
}

const uint8_t* BinnedRows::bins(size_t feature, size_t begin, size_t end,
                                Buffer<uint8_t>& scratch) const {
  const Column& column = columns_[feature];
  if (column.bins) return column.bins + begin;
  uint8_t* out = room_for(scratch, end - begin + 64);
  std::fill_n(out, end - begin, column.zero_bin);
  size_t k = std::ranges::lower_bound(column.rows, begin) - column.rows.begin();
  for (; k < column.rows.size() && column.rows[k] < end; ++k) {
    out[column.rows[k] - begin] = column.entries[k];
  }
  return out;
}

}  // namespace classica::boosting
