#include "core/tree/grow/feature_search.h"

#include <algorithm>
#include <bit>
#include <cstring>
#include <utility>

#include "core/runtime/parallel.h"
#include "core/simd/dispatch.h"

namespace classica::tree {
namespace {

int32_t highest_below(std::span<const int32_t> codes, int32_t limit) {
  int32_t highest = 0;
  for (const int32_t code : codes) highest = std::max(highest, code < limit ? code : 0);
  return highest;
}

void recode(std::span<int32_t> codes, int32_t from, int32_t to) {
  for (int32_t& code : codes) code = code == from ? to : code;
}

}  // namespace

FeatureSearch::FeatureSearch(const RankedFeatures& features, const TreeOptions& options)
    : features_(features), options_(options), kernels_(simd::kernels<CutKernels>()) {}

bool FeatureSearch::search(const NodeSums& node, const uint32_t* positions, uint32_t feature,
                           uint64_t seed, Split& best) {
  const CodeRange range = gather({node.samples, node.n_samples}, positions, feature);
  if (range.low == range.high) return false;
  const RankedColumn& column = features_[feature];
  const bool improved =
      column.is_categorical  ? search_levels(node, range, Random(seed, feature), best)
      : options_.random_cuts ? draw_number_cut(node, column, range, Random(seed, feature), best)
                             : search_numbers(node, column, range, best);
  if (!improved) return true;
  best.feature = feature;
  if (range.high != column.codes.missing_code) {  // else the search has recoded them
    codes_.swap(kept_codes_);
    kept_ = {node.samples, node.n_samples, feature, range};
  }
  return true;
}

CodeRange FeatureSearch::recall(std::span<const Sample> samples, const uint32_t* positions,
                                uint32_t feature) {
  const Kept kept = std::exchange(kept_, {});
  if (kept.samples != samples.data() || kept.n_samples != samples.size() ||
      kept.feature != feature) {
    return gather(samples, positions, feature);
  }
  codes_.swap(kept_codes_);
  return kept.range;
}

CodeRange FeatureSearch::gather(std::span<const Sample> samples, const uint32_t* positions,
                                uint32_t feature) {
  int32_t* codes = room_for(codes_, samples.size() + kOverrun);
  const RankedColumn& column = features_[feature];
  if (column.is_sparse) return gather_sparse(samples, positions, column);
  return kernels_.gather(column.codes, samples.data(), samples.size(), codes);
}

CodeRange FeatureSearch::gather_sparse(std::span<const Sample> samples, const uint32_t* positions,
                                       const RankedColumn& column) {
  const size_t n = samples.size();
  CodeRange range{INT32_MAX, 0};
  size_t n_stored = 0;
  const auto place = [&](size_t entry, size_t position) {
    if (n_stored++ == 0) std::fill_n(codes_.data(), n, column.zero_code);
    uint32_t word;
    std::memcpy(&word, column.codes.bytes + entry * column.codes.stride, sizeof word);
    const int32_t code = codes_[position] = static_cast<int32_t>(word & column.codes.mask);
    range = {std::min(range.low, code), std::max(range.high, code)};
  };
  if (column.rows.size() < 16 * n) {
    for (size_t entry = 0; entry < column.rows.size(); ++entry) {
      const uint32_t row = column.rows[entry], position = positions[row];
      if (position < n && samples[position].row == row) place(entry, position);
    }
  } else {
    for (size_t i = 0; i < n; ++i) {
      const auto at = std::ranges::lower_bound(column.rows, samples[i].row);
      if (at != column.rows.end() && *at == samples[i].row) place(at - column.rows.begin(), i);
    }
  }
  if (n_stored == n) return range;
  return {std::min(range.low, column.zero_code), std::max(range.high, column.zero_code)};
}

size_t FeatureSearch::rank_codes(size_t n, CodeRange range) {
  const size_t n_words = 2 + (range.high - range.low) / 32;
  if (bitmap_.size() < n_words) bitmap_.assign(n_words, 0);
  return kernels_.rank_codes(codes_.data(), n, range, bitmap_.data(),
                             room_for(bit_counts_, n_words), room_for(ranks_, n),
                             room_for(distinct_, n));
}

int64_t* FeatureSearch::table(const NodeSums& node, size_t stride) {
  return room_for(table_, node.n_channels * stride);
}

// Missing values get a bucket of their own: first above all others, then below.
bool FeatureSearch::search_numbers(const NodeSums& node, const RankedColumn& column,
                                   CodeRange range, Split& best) {
  const std::span codes(codes_.data(), node.n_samples);
  const int32_t missing = column.codes.missing_code;
  const bool any_missing = range.high == missing;
  if (any_missing) range.high = highest_below(codes, missing);

  int shift = 0;
  if (options_.max_buckets) {
    // Buckets span the node's own range, so they get finer as the nodes get narrower.
    const size_t most = std::min(options_.max_buckets, std::max<size_t>(32, node.n_samples / 2));
    const auto span = static_cast<uint32_t>(range.high - range.low);
    shift = std::max(0, static_cast<int>(std::bit_width(span) - std::bit_width(most)));
    shift += span >> shift >= most;
  }

  Cut cut{best.score, 0};
  bool improved = false, missing_left = false;
  if (any_missing) {
    const int32_t below = range.low - (1 << shift);
    const int32_t above = range.low + ((((range.high - range.low) >> shift) + 1) << shift);
    recode(codes, missing, above);
    improved = search_ordered(node, {range.low, above}, shift, cut);
    recode(codes, above, below);
    improved |= missing_left = search_ordered(node, {below, range.high}, shift, cut);
  } else {
    improved = search_ordered(node, range, shift, cut);
  }
  if (!improved) return false;
  best.score = cut.score;
  best.code = std::min(cut.position, range.high);
  best.missing_left = missing_left;
  return true;
}

// On success, best.position is the highest code that goes left.
bool FeatureSearch::search_ordered(const NodeSums& node, CodeRange range, int shift, Cut& best) {
  const size_t count = ((range.high - range.low) >> shift) + 1;
  if (count <= 3 && shift == 0) {  // too few buckets to keep their sums from waiting on each other
    int64_t* sums = table(node, kTablePadding);
    for (size_t k = 0; k + 1 < count; ++k) {
      kernels_.sum_up_to(node, codes_.data(), range.low + static_cast<int32_t>(k), sums + k);
    }
    if (!kernels_.best_in_table(node, sums, kTablePadding, count - 1, best)) return false;
    best.position += range.low;
    return true;
  }
  if (shift > 0 || count <= 32 + node.n_samples + 4 * node.n_samples / node.n_channels) {
    if (!search_buckets(node, {codes_.data(), range.low, shift, count}, best)) return false;
    best.position = range.low + ((best.position + 1) << shift) - 1;
    return true;
  }
  const size_t n_distinct = rank_codes(node.n_samples, range);
  if (!search_buckets(node, {ranks_.data(), 0, 0, n_distinct}, best)) return false;
  best.position = distinct_[best.position];
  return true;
}

bool FeatureSearch::search_buckets(const NodeSums& node, const Buckets& buckets, Cut& best) {
  const auto search_all = [&](const Buckets& all) {
    const size_t stride = round_up(all.count, kTablePadding);
    int64_t* sums = table(node, stride);
    kernels_.sum_buckets(node, all, true, sums, stride);
    return kernels_.best_in_table(node, sums, stride, all.count - 1, best);
  };
  const size_t most_sums = std::max<size_t>(1 << 18, 2 * node.n_samples + 8 * node.n_channels);
  if (buckets.count * node.n_channels <= most_sums) return search_all(buckets);

  // With many classes the table would outgrow the data, so it covers one window at a time.
  const auto width = static_cast<int32_t>(most_sums / node.n_channels);
  const auto last = static_cast<int32_t>(buckets.count) - 1;
  int32_t* window = room_for(window_, node.n_samples);
  bool improved = false;
  for (int32_t start = 0; start < last; start += width) {
    const int32_t n_cuts = std::min(width, last - start);
    for (size_t i = 0; i < node.n_samples; ++i) {
      window[i] =
          std::clamp(((buckets.codes[i] - buckets.low) >> buckets.shift) - start, 0, n_cuts);
    }
    if (search_all({window, 0, 0, static_cast<size_t>(n_cuts) + 1})) {
      best.position += start;
      improved = true;
    }
  }
  return improved;
}

// Extremely randomised trees (Geurts, Ernst and Wehenkel 2006): a uniform threshold.
bool FeatureSearch::draw_number_cut(const NodeSums& node, const RankedColumn& column,
                                    CodeRange range, Random random, Split& best) {
  const std::span codes(codes_.data(), node.n_samples);
  bool missing_left = false;
  if (range.high == column.codes.missing_code) {
    range.high = highest_below(codes, range.high);
    missing_left = range.low < range.high && random.below(2) == 1;
    if (missing_left) recode(codes, column.codes.missing_code, -1);
  }
  const double low = column.value(range.low), high = column.value(range.high);
  const double share = random.uniform();
  double threshold = low * (1 - share) + high * share;
  if (threshold < low || threshold >= high) threshold = low;
  int32_t code = range.low;
  for (int32_t left = range.high - range.low; left > 1; left -= left / 2) {
    code += left / 2 & -static_cast<int32_t>(column.value(code + left / 2) <= threshold);
  }

  int64_t* sums = table(node, kTablePadding);
  kernels_.sum_up_to(node, codes.data(), code, sums);
  Cut cut{best.score, 0};
  if (!kernels_.best_in_table(node, sums, kTablePadding, 1, cut)) return false;
  best.score = cut.score;
  best.code = code;
  best.missing_left = missing_left;
  best.drawn_threshold = threshold;
  return true;
}

}  // namespace classica::tree
