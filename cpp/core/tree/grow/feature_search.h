#pragma once

#include <span>

#include "core/runtime/random.h"
#include "core/tree/grow/problem.h"
#include "core/tree/grow/ranked_features.h"
#include "core/tree/grow/split.h"

namespace classica::tree {

// Finds one feature's best split of a node. It holds one thread's scratch memory.
class FeatureSearch {
 public:
  FeatureSearch(const RankedFeatures& features, const TreeOptions& options);

  // Replaces `best` if the feature beats it. Returns whether the feature varies in the node.
  // A sparse feature needs `positions`, where each row of the node has its place among the samples.
  bool search(const NodeSums& node, const uint32_t* positions, uint32_t feature, uint64_t seed,
              Split& best);

  // Puts the chosen feature's codes in codes(), without reading them again if the search kept them.
  CodeRange recall(std::span<const Sample> samples, const uint32_t* positions, uint32_t feature);
  const int32_t* codes() const { return codes_.data(); }

 private:
  struct Kept {
    const Sample* samples;
    size_t n_samples;
    uint32_t feature;
    CodeRange range;
  };

  // Reads the feature's codes into codes_, unless they are all equal.
  CodeRange gather(std::span<const Sample> samples, const uint32_t* positions, uint32_t feature);
  CodeRange gather_sparse(std::span<const Sample> samples, const uint32_t* positions,
                          const RankedColumn& column);
  size_t rank_codes(size_t n, CodeRange range);
  int64_t* table(const NodeSums& node, size_t stride);

  // Each returns whether it replaced `best`.
  bool search_numbers(const NodeSums& node, const RankedColumn& column, CodeRange range,
                      Split& best);
  bool search_ordered(const NodeSums& node, CodeRange range, int shift, Cut& best);
  bool search_buckets(const NodeSums& node, const Buckets& buckets, Cut& best);
  bool draw_number_cut(const NodeSums& node, const RankedColumn& column, CodeRange range,
                       Random random, Split& best);
  bool search_levels(const NodeSums& node, CodeRange range, Random random, Split& best);
  bool try_all_subsets(const NodeSums& node, size_t n_levels, Cut& best);
  bool try_level_order(const NodeSums& node, size_t n_levels, size_t only_cut, Cut& best);

  const RankedFeatures& features_;
  const TreeOptions& options_;
  const CutKernels& kernels_;
  Kept kept_{};
  Buffer<int32_t> codes_, kept_codes_, ranks_, distinct_, window_;
  Buffer<uint64_t> bitmap_;
  Buffer<uint32_t> bit_counts_;
  Buffer<int64_t> table_;
  // For categorical features, by the rank of a level among those in the node.
  Buffer<int64_t> level_sums_;
  Buffer<double> level_weights_, level_means_;
  Buffer<uint32_t> level_order_;
  Buffer<uint8_t> level_is_left_;
};

}  // namespace classica::tree
