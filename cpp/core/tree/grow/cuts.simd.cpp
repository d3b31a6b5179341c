#include "core/tree/grow/cuts.h"

#include <bit>
#include <cmath>
#include <cstring>

#include "core/simd/kernel.h"

namespace classica::tree {
namespace {

using Doubles = simd::Batch<double>;
using Longs = simd::Batch<int64_t>;
constexpr size_t kLanes = Doubles::size;
constexpr double kInvalid = -HUGE_VAL;
alignas(64) constexpr int64_t kLaneNumbers[] = {0, 1, 2, 3, 4, 5, 6, 7};

Longs widen(const int32_t* values) {
#if CLASSICA_AVX512
  return _mm512_cvtepi32_epi64(_mm256_loadu_si256(reinterpret_cast<const __m256i*>(values)));
#elif CLASSICA_AVX2
  return _mm256_cvtepi32_epi64(_mm_loadu_si128(reinterpret_cast<const __m128i*>(values)));
#else
  return Longs::load_unaligned(values);
#endif
}

// For integers in [0, 2^52).
Doubles to_doubles(Longs x) {
  const Doubles offset(0x1p52);
  return (xsimd::bitwise_cast<double>(x) | offset) - offset;
}

Longs to_longs(Doubles whole) {
  const Doubles offset(0x1p52);
  return xsimd::bitwise_cast<int64_t>((whole + offset) ^ offset);
}

struct SampleLanes {
  Longs draws;
  Doubles targets;
};

SampleLanes load_samples(const Sample* samples) {
  const Doubles a = Doubles::load_unaligned(reinterpret_cast<const double*>(samples));
  const Doubles b = Doubles::load_unaligned(reinterpret_cast<const double*>(samples + kLanes / 2));
#if CLASSICA_AVX512
  const Longs evens = Longs::load_aligned(kLaneNumbers) << 1;
  const Doubles heads = _mm512_permutex2var_pd(a, evens, b);
  const Doubles targets = _mm512_permutex2var_pd(a, evens + 1, b);
#elif CLASSICA_AVX2
  const Doubles heads = _mm256_permute4x64_pd(_mm256_unpacklo_pd(a, b), 0b11011000);
  const Doubles targets = _mm256_permute4x64_pd(_mm256_unpackhi_pd(a, b), 0b11011000);
#else
  const Doubles heads = xsimd::zip_lo(a, b), targets = xsimd::zip_hi(a, b);
#endif
  return {xsimd::bitwise_cast<int64_t>(xsimd::bitwise_cast<uint64_t>(heads) >> 32), targets};
}

// Writes each sample's value, and returns their total. The last vector overlaps the one before.
template <class OfLanes, class OfSample>
int64_t write_values(const Sample* samples, size_t n, int64_t* values, const OfLanes& of_lanes,
                     const OfSample& of_sample) {
  if (n < kLanes) {
    int64_t total = 0;
    for (size_t i = 0; i < n; ++i) total += values[i] = of_sample(samples[i]);
    return total;
  }
  Longs totals(0);
  const size_t last = n - kLanes;
  size_t i = 0;
  for (; i < last; i += kLanes) {
    const Longs some = of_lanes(load_samples(samples + i));
    some.store_unaligned(values + i);
    totals += some;
  }
  const Longs some = of_lanes(load_samples(samples + last));
  some.store_unaligned(values + last);
  const auto counted = Longs::load_aligned(kLaneNumbers) < static_cast<int64_t>(i - last);
  return xsimd::reduce_add(totals + xsimd::select(counted, Longs(0), some));
}

int64_t load_draws(const Sample* samples, size_t n, int64_t* draws) {
  return write_values(
      samples, n, draws, [](const SampleLanes& lanes) { return lanes.draws; },
      [](const Sample& sample) { return sample.draws; });
}

int64_t scale_targets(const Sample* samples, size_t n, double low, double scale, int64_t* values) {
  return write_values(
      samples, n, values,
      [=](const SampleLanes& lanes) {
        return to_longs(xsimd::trunc((lanes.targets - low) * scale) * to_doubles(lanes.draws));
      },
      [=](const Sample& sample) {
        return static_cast<int64_t>((sample.target - low) * scale) * sample.draws;
      });
}

TargetRange target_range(const Sample* samples, size_t n) {
  if (n < kLanes) {
    TargetRange range{samples->target, samples->target};
    for (size_t i = 1; i < n; ++i) {
      const double target = samples[i].target;
      range = {target < range.low ? target : range.low, target > range.high ? target : range.high};
    }
    return range;
  }
  Doubles low = load_samples(samples + n - kLanes).targets, high = low;
  for (size_t i = 0; i + kLanes < n; i += kLanes) {
    const Doubles targets = load_samples(samples + i).targets;
    low = xsimd::min(low, targets);
    high = xsimd::max(high, targets);
  }
  return {xsimd::reduce_min(low), xsimd::reduce_max(high)};
}

Longs add_unless(Longs::batch_bool_type skip, Longs sum, int64_t value) {
#if CLASSICA_AVX512
  return _mm512_mask_add_epi64(sum, ~static_cast<__mmask8>(skip), sum, Longs(value));
#elif CLASSICA_AVX2
  return sum + Longs(_mm256_andnot_si256(skip, Longs(value)));
#else
  return sum + xsimd::select(skip, Longs(0), Longs(value));
#endif
}

// The score of one cut in each lane, given left(c), the sum of channel c on the left.
template <bool kByLogs, class Left>
Doubles score_cuts(const NodeSums& node, const Left& left) {
  const auto term = [](Doubles x) {
    return kByLogs ? x * xsimd::log(xsimd::max(x, Doubles(1))) : x * x;
  };
  Doubles left_terms(0), right_terms(0), left_total(0), least(1);
  size_t c = 0;
  for (; c < node.n_targets; ++c) {
    const Doubles sum = to_doubles(left(c)), rest = node.channels[c].total - sum;
    left_terms += term(sum);
    right_terms += term(rest);
    left_total += sum;
    if (kByLogs && !node.by_class) least = xsimd::min(least, xsimd::min(sum, rest));
  }
  const Doubles left_weight = node.by_class ? left_total : to_doubles(left(c++));
  const Doubles right_weight = node.weight - left_weight;
  auto valid = xsimd::min(left_weight, right_weight) >= node.min_weight;
  if (c < node.n_channels) {
    const Doubles rows = to_doubles(left(c));
    valid &= xsimd::min(rows, node.channels[c].total - rows) >= node.min_rows;
  }
  Doubles score;
  if constexpr (kByLogs) {
    valid &= least > 0.0;  // a Poisson mean must be positive
    score = (left_terms - left_total * xsimd::log(left_weight)) +
            (right_terms - (node.target_total - left_total) * xsimd::log(right_weight));
  } else {
    score = (left_terms * right_weight + right_terms * left_weight) / (left_weight * right_weight);
  }
  return xsimd::select(valid, score, Doubles(kInvalid));
}

// Replaces `best` by the first of the scores that tie for `highest`, if those beat it.
bool improve(const NodeSums& node, const void* scores, Doubles highest, Cut& best) {
  if (!xsimd::any(highest > best.score + node.margin)) return false;
  best.score = xsimd::reduce_max(highest);
  for (size_t i = 0;; i += kLanes) {
    const auto tied =
        Doubles::load_unaligned(static_cast<const double*>(scores) + i) >= best.score - node.margin;
    if (const uint64_t lanes = tied.mask()) {
      best.position = static_cast<int32_t>(i) + std::countr_zero(lanes);
      return true;
    }
  }
}

int32_t code_at(const CodeColumn& column, size_t row) {
  uint32_t word;
  std::memcpy(&word, column.bytes + row * column.stride, sizeof word);
  return static_cast<int32_t>(word & column.mask);
}

CodeRange gather(const CodeColumn& shared, const Sample* samples, size_t n, int32_t* codes) {
  const CodeColumn column = shared;
#pragma GCC unroll 4
  for (size_t i = 0; i < n; ++i) {
    std::memcpy(codes + i, column.bytes + size_t{samples[i].row} * column.stride, sizeof *codes);
  }
  using Ints = simd::Batch<int32_t>;
  for (size_t i = 0; i < Ints::size; ++i) codes[n + i] = codes[0];
  Ints low(INT32_MAX), high(0);
  for (size_t i = 0; i < n; i += Ints::size) {
    const Ints some = Ints::load_unaligned(codes + i) & static_cast<int32_t>(column.mask);
    some.store_unaligned(codes + i);
    low = xsimd::min(low, some);
    high = xsimd::max(high, some);
  }
  return {xsimd::reduce_min(low), xsimd::reduce_max(high)};
}

// Marks the codes in a bitmap, and the bitmap's words in a summary. A rank is then a count of bits.
size_t rank_codes(const int32_t* codes, size_t n, CodeRange range, uint64_t* bitmap,
                  uint32_t* counts, int32_t* ranks, int32_t* distinct) {
  const size_t n_words = (range.high - range.low) / 64 + 1;
  uint64_t* summary = bitmap + n_words;
  uint32_t* used_words = counts + n_words;
  const bool crowded = n_words <= n;
  for (size_t i = 0; i < n; ++i) {
    const uint32_t bit = codes[i] - range.low;
    bitmap[bit / 64] |= uint64_t{1} << bit % 64;
    if (!crowded) summary[bit / 4096] |= uint64_t{1} << bit / 64 % 64;
  }
  size_t n_used = 0;
  if (crowded) {
    for (; n_used < n_words; ++n_used) used_words[n_used] = static_cast<uint32_t>(n_used);
  }
  for (size_t s = 0; !crowded && s * 64 < n_words; ++s) {
    for (uint64_t bits = summary[s]; bits; bits &= bits - 1) {
      used_words[n_used++] = static_cast<uint32_t>(s * 64 + std::countr_zero(bits));
    }
    summary[s] = 0;
  }
  uint32_t n_distinct = 0;
  for (size_t k = 0; k < n_used; ++k) {
    counts[used_words[k]] = n_distinct;
    n_distinct += std::popcount(bitmap[used_words[k]]);
  }
  for (size_t i = 0; i < n; ++i) {
    const int32_t code = codes[i];
    const uint32_t bit = code - range.low;
    const uint64_t below = bitmap[bit / 64] & ((uint64_t{1} << bit % 64) - 1);
    const uint32_t rank = counts[bit / 64] + std::popcount(below);
    ranks[i] = static_cast<int32_t>(rank);
    distinct[rank] = code;
  }
  for (size_t k = 0; k < n_used; ++k) bitmap[used_words[k]] = 0;
  return n_distinct;
}

template <size_t kTogether>
void add_to_buckets(const Channel* channels, const Buckets& shared, int64_t* sums, size_t stride) {
  const Buckets buckets = shared;
  const int64_t* values[kTogether];
  for (size_t c = 0; c < kTogether; ++c) values[c] = channels[c].values;
#pragma GCC unroll 4
  for (size_t i = channels->begin, end = channels->end; i < end; ++i) {
    const uint32_t bucket = static_cast<uint32_t>(buckets.codes[i] - buckets.low) >> buckets.shift;
    for (size_t c = 0; c < kTogether; ++c) sums[c * stride + bucket] += values[c][i];
  }
}

void sum_buckets(const NodeSums& node, const Buckets& buckets, bool cumulative, int64_t* table,
                 size_t stride) {
  const size_t n_channels = node.n_channels, count = buckets.count;
  std::memset(table, 0, n_channels * stride * sizeof *table);
  size_t c = 0;
  for (; !node.by_class && c + 2 <= n_channels; c += 2) {
    add_to_buckets<2>(node.channels + c, buckets, table + c * stride, stride);
  }
  for (; c < n_channels; ++c) {
    add_to_buckets<1>(node.channels + c, buckets, table + c * stride, stride);
  }
  for (c = 0; cumulative && c < n_channels; ++c) {
    int64_t *sums = table + c * stride, total = 0;
    for (size_t b = 0; b < count; b += kTablePadding) {
      for (size_t k = 0; k < kTablePadding; ++k) sums[b + k] = total += sums[b + k];
    }
  }
}

void sum_up_to(const NodeSums& node, const int32_t* codes, int32_t code, int64_t* table) {
  for (size_t c = 0; c < node.n_channels; ++c) {
    const Channel channel = node.channels[c];
    Longs sums(0);
    for (size_t i = channel.begin; i < channel.end; i += kLanes) {
      const auto inside = Longs::load_aligned(kLaneNumbers) < static_cast<int64_t>(channel.end - i);
      sums += xsimd::select(inside & (widen(codes + i) <= code),
                            Longs::load_unaligned(channel.values + i), Longs(0));
    }
    table[c * kTablePadding] = xsimd::reduce_add(sums);
  }
}

template <bool kByLogs>
bool best_in_table_by(const NodeSums& shared, int64_t* table, size_t stride, size_t n, Cut& best) {
  const NodeSums node = shared;
  Doubles highest(kInvalid);
  for (size_t i = 0; i < n; i += kLanes) {
    Doubles score = score_cuts<kByLogs>(
        node, [&](size_t c) { return Longs::load_unaligned(table + c * stride + i); });
    const auto inside = Longs::load_aligned(kLaneNumbers) < static_cast<int64_t>(n - i);
    score = xsimd::select(xsimd::batch_bool_cast<double>(inside), score, Doubles(kInvalid));
    xsimd::bitwise_cast<int64_t>(score).store_unaligned(table + i);
    highest = xsimd::max(highest, score);
  }
  return improve(node, table, highest, best);
}

// Each lane cuts at one sample's code, and sums the samples at or below it.
template <bool kByLogs>
bool best_of_few_by(const NodeSums& shared, const CodeColumn* const* columns, size_t n_columns,
                    FewCut& best) {
  const NodeSums node = shared;
  const size_t n = node.n_samples, padded = (n + kLanes - 1) / kLanes * kLanes;
  alignas(64) int64_t codes[2 * kFewColumns * kFewSamples];
  alignas(64) double scores[2 * kFewColumns * kFewSamples];
  uint32_t origins[2 * kFewColumns];  // column * 2 + whether its missing values are moved left

  size_t n_orders = 0;
  for (size_t j = 0; j < n_columns; ++j) {
    const CodeColumn column = *columns[j];
    int64_t* order = codes + n_orders * padded;
    Longs(-2).store_aligned(order + padded - kLanes);  // spare lanes cut nothing off
    int32_t in_some = 0, in_all = -1;
    for (size_t i = 0; i < n; ++i) {
      const int32_t code = code_at(column, node.samples[i].row);
      order[i] = code;
      in_some |= code;
      in_all &= code;
    }
    origins[n_orders] = static_cast<uint32_t>(2 * j);
    const bool varies = in_some != in_all;
    n_orders += varies;
    if (!column.has_missing || !varies) continue;
    bool any_missing = false;
    for (size_t i = 0; i < padded; ++i) {
      any_missing |= order[i] == column.missing_code;
      order[padded + i] = order[i] == column.missing_code ? -1 : order[i];
    }
    origins[n_orders] = static_cast<uint32_t>(2 * j + 1);
    n_orders += any_missing;
  }

  Doubles highest(kInvalid);
  for (size_t start = 0; start < n_orders * padded; start += padded) {
    const int64_t* order = codes + start;
    for (size_t lane = 0; lane < padded; lane += kLanes) {
      const Longs cuts = Longs::load_aligned(order + lane);
      const Doubles score = score_cuts<kByLogs>(node, [&](size_t c) {
        const Channel& channel = node.channels[c];
        Longs sum(0);
        for (size_t i = channel.begin; i < channel.end; ++i) {
          sum = add_unless(Longs(order[i]) > cuts, sum, channel.values[i]);
        }
        return sum;
      });
      score.store_aligned(scores + start + lane);
      highest = xsimd::max(highest, score);
    }
  }

  Cut cut{best.score, 0};
  if (!improve(node, scores, highest, cut)) return false;
  // Of tied cuts in one column take the lowest, whatever the order of the samples.
  const size_t winner = static_cast<uint32_t>(cut.position) / static_cast<uint32_t>(padded);
  Longs lowest(INT32_MAX);
  for (size_t i = winner * padded; i < (winner + 1) * padded; i += kLanes) {
    const auto tied = Doubles::load_aligned(scores + i) >= cut.score - node.margin;
    lowest = xsimd::select(xsimd::batch_bool_cast<int64_t>(tied),
                           xsimd::min(lowest, Longs::load_aligned(codes + i)), lowest);
  }
  best = {cut.score, static_cast<int32_t>(xsimd::reduce_min(to_doubles(lowest + 1))) - 1,
          origins[winner] / 2, origins[winner] % 2 == 1};
  return true;
}

bool best_in_table(const NodeSums& node, int64_t* table, size_t stride, size_t n, Cut& best) {
  return (node.by_logs ? best_in_table_by<true> : best_in_table_by<false>)(node, table, stride, n,
                                                                           best);
}

bool best_of_few(const NodeSums& node, const CodeColumn* const* columns, size_t n, FewCut& best) {
  return (node.by_logs ? best_of_few_by<true> : best_of_few_by<false>)(node, columns, n, best);
}

}  // namespace
}  // namespace classica::tree

CLASSICA_KERNELS(classica::tree::CutKernels, .load_draws = classica::tree::load_draws,
                 .target_range = classica::tree::target_range,
                 .scale_targets = classica::tree::scale_targets, .gather = classica::tree::gather,
                 .rank_codes = classica::tree::rank_codes,
                 .sum_buckets = classica::tree::sum_buckets, .sum_up_to = classica::tree::sum_up_to,
                 .best_in_table = classica::tree::best_in_table,
                 .best_of_few = classica::tree::best_of_few)
