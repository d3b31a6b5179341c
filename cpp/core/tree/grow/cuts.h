#pragma once

// The kernels that score a node's candidate cuts.
//
// A node's targets and weights are fixed-point integers (see NodeSummer). Their sums are exact, so
// a cut's score depends neither on the order of the rows nor on the way that the sums were made.

#include <cstddef>
#include <cstdint>

namespace classica::tree {

// A training row in one tree. For classification, a node's samples are sorted by class.
struct Sample {
  uint32_t row;
  uint32_t draws;  // how often the row is in the tree's sample
  double target;   // the class, or the first output
};

// Row i's code is the word at bytes + i * stride, masked.
struct CodeColumn {
  const uint8_t* bytes;
  uint32_t stride, mask;
  int32_t missing_code;  // above every other code
  bool has_missing;
};

// One quantity that is summed on each side of a cut. Only samples [begin, end) have any of it.
struct Channel {
  const int64_t* values;  // by sample
  uint32_t begin, end;
  double total;
};

struct NodeSums {
  const Sample* samples;
  size_t n_samples;
  // First one for each class or output. Then the weight, unless `by_class`. Then the row count, if
  // min_rows is above 1.
  const Channel* channels;
  size_t n_targets, n_channels;
  bool by_class;
  bool by_logs;  // entropy or Poisson deviance; otherwise Gini or squared error
  double weight, target_total;
  double min_weight, min_rows;  // on each side
  double unsplit_score;
  double margin;  // scores closer than this are tied, and the first wins
};

// The best cut so far. A kernel returns whether it replaced it.
struct Cut {
  double score;
  int32_t position;
};

struct CodeRange {
  int32_t low, high;
};

// Bucket b holds the samples with (code - low) >> shift equal to b.
struct Buckets {
  const int32_t* codes;
  int32_t low;
  int shift;
  size_t count;
};

struct FewCut {
  double score;
  int32_t code;
  uint32_t column;
  bool missing_left;
};

constexpr size_t kFewSamples = 24, kFewColumns = 16;

// The length of a channel's row in a table of sums is a multiple of this.
constexpr size_t kTablePadding = 8;
// Kernels may touch this many values past the end of the codes and of a channel's values.
constexpr size_t kOverrun = 16;

struct TargetRange {
  double low, high;
};

struct CutKernels {
  // Copies the samples' draws, and returns their total.
  int64_t (*load_draws)(const Sample* samples, size_t n, int64_t* draws);
  TargetRange (*target_range)(const Sample* samples, size_t n);
  // Writes floor((target - low) * scale) * draws, which must be below 2^52; returns their total.
  int64_t (*scale_targets)(const Sample* samples, size_t n, double low, double scale,
                           int64_t* values);

  CodeRange (*gather)(const CodeColumn& column, const Sample* samples, size_t n, int32_t* codes);

  // Writes each code's rank among the distinct codes, and those codes; returns their number.
  // `bitmap` is zero before and after, and like `counts` has 2 + (high - low) / 32 words.
  size_t (*rank_codes)(const int32_t* codes, size_t n, CodeRange range, uint64_t* bitmap,
                       uint32_t* counts, int32_t* ranks, int32_t* distinct);

  // Sums each channel by bucket into rows of `stride` numbers, a multiple of kTablePadding.
  void (*sum_buckets)(const NodeSums& node, const Buckets& buckets, bool cumulative, int64_t* table,
                      size_t stride);

  // Sums each channel over the samples whose code is at most `code`, into the table's first column.
  void (*sum_up_to)(const NodeSums& node, const int32_t* codes, int32_t code, int64_t* table);

  // Each of the table's first n columns holds the left side's sums of one cut. Overwrites the
  // table.
  bool (*best_in_table)(const NodeSums& node, int64_t* table, size_t stride, size_t n, Cut& best);

  // Tries every cut of up to kFewColumns columns in a node of up to kFewSamples, without sorting.
  bool (*best_of_few)(const NodeSums& node, const CodeColumn* const* columns, size_t n,
                      FewCut& best);
};

}  // namespace classica::tree
