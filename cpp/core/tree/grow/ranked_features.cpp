#include "core/tree/grow/ranked_features.h"

#include <algorithm>
#include <bit>
#include <cstring>
#include <optional>

#include "core/runtime/parallel.h"
#include "core/tree/ranker.h"

namespace classica::tree {
namespace {

static_assert(std::endian::native == std::endian::little);
constexpr size_t kSlack = sizeof(uint32_t);  // codes are read and written as whole words

// Stores codes in as few bytes each as they need.
void store_codes(std::span<const uint32_t> codes, size_t missing_code, RankedColumn& column) {
  const uint32_t width = (std::bit_width(missing_code | 1) + 7) / 8;
  column.bytes.resize(codes.size() * width + kSlack);
  uint8_t* bytes = column.bytes.data();
  for (size_t i = 0; i < codes.size(); ++i) std::memcpy(bytes + i * width, &codes[i], kSlack);
  column.codes = {bytes, width, ~0U >> (32 - 8 * width), static_cast<int32_t>(missing_code),
                  std::ranges::find(codes, missing_code) != codes.end()};
}

struct ColumnRanker {
  Buffer<double> values;
  Ranker ranker;

  void rank_values(bool is_float32, RankedColumn& column) {
    ranker.rank(values);
    if (is_float32) {
      column.narrow.assign(ranker.distinct.begin(), ranker.distinct.end());
    } else {
      column.wide = ranker.distinct;
    }
    store_codes(ranker.ranks, ranker.distinct.size(), column);
  }

  void dense(const Features& features, size_t j, RankedColumn& column) {
    values.resize(features.n_rows);
    features.columns[j].read(0, features.n_rows, values.data());
    const int32_t n_levels = features.n_levels[j];
    column.is_categorical = n_levels > 0;
    if (!column.is_categorical) return rank_values(features.columns[j].is_float32, column);
    ranker.ranks.resize(values.size());
    for (size_t i = 0; i < values.size(); ++i) ranker.ranks[i] = level_code(values[i], n_levels);
    store_codes(ranker.ranks, n_levels, column);
  }

  void sparse(const Features& features, const SparseColumns& by_column, size_t j,
              RankedColumn& column) {
    const auto rows = by_column.rows(j);
    const auto stored = by_column.values(j);
    column.is_sparse = rows.size() * 16 < features.n_rows;
    if (column.is_sparse) {
      column.rows.assign(rows.begin(), rows.end());
      values.assign(stored.begin(), stored.end());
      values.push_back(0);
    } else {
      values.assign(features.n_rows, 0);
      for (size_t k = 0; k < rows.size(); ++k) values[rows[k]] = stored[k];
    }
    rank_values(features.sparse_values.is_float32, column);
    column.zero_code = static_cast<int32_t>(ranker.ranks.back());
  }
};

}  // namespace

RankedFeatures::RankedFeatures(const Context& context, const Features& features)
    : n_rows_(features.n_rows), columns_(features.n_columns()) {
  {
    std::optional<SparseColumns> by_column;
    if (features.is_sparse()) by_column.emplace(features);
    std::vector<ColumnRanker> rankers(context.threads());
    parallel_chunks(context, columns_.size(), 1 + 4096 / n_rows_,
                    [&](size_t begin, size_t end, int worker) {
                      for (size_t j = begin; j < end; ++j) {
                        by_column ? rankers[worker].sparse(features, *by_column, j, columns_[j])
                                  : rankers[worker].dense(features, j, columns_[j]);
                      }
                    });
  }
  any_sparse_ = std::ranges::any_of(columns_, &RankedColumn::is_sparse);
  if (!any_sparse_) interleave(context);
}

// Deep nodes read scattered rows, so a row that fits one cache line is best kept together.
void RankedFeatures::interleave(const Context& context) {
  size_t row_bytes = 0;
  for (const RankedColumn& column : columns_) row_bytes += column.codes.stride;
  if (row_bytes > 64) return;
  interleaved_.resize(n_rows_ * row_bytes + kSlack);
  parallel_chunks(context, n_rows_, 1 << 14, [&](size_t begin, size_t end, int) {
    for (size_t tile = begin; tile < end; tile += 256) {
      uint8_t* out = interleaved_.data();
      for (const RankedColumn& column : columns_) {
        const size_t width = column.codes.stride, last = std::min(end, tile + 256);
        for (size_t byte = 0; byte < width; ++byte, ++out) {
          const uint8_t* in = column.codes.bytes + byte;
          for (size_t i = tile; i < last; ++i) out[i * row_bytes] = in[i * width];
        }
      }
    }
  });
  const uint8_t* start = interleaved_.data();
  for (RankedColumn& column : columns_) {
    column.codes.bytes = start;
    start += column.codes.stride;
    column.codes.stride = static_cast<uint32_t>(row_bytes);
    column.bytes = Buffer<uint8_t>();
  }
}

}  // namespace classica::tree
