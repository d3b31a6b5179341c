#pragma once

#include <span>
#include <vector>

#include "core/tree/grow/draft.h"
#include "core/tree/grow/feature_search.h"
#include "core/tree/grow/node_summer.h"

namespace classica::tree {

// Some of the first 64 features.
class FeatureSet {
 public:
  bool has(uint32_t feature) const { return (feature < 64) & bits_ >> feature % 64; }
  void add(uint32_t feature) { bits_ |= static_cast<uint64_t>(feature < 64) << feature % 64; }

 private:
  uint64_t bits_ = 0;
};

// Finds and makes the splits of nodes, one at a time. It holds one thread's scratch memory.
class alignas(64) Splitter {
 public:
  Splitter(const Context& context, const RankedFeatures& features, const Targets& targets,
           const TreeOptions& options, double tree_weight);

  // Finds the node's best split and returns its gain, or a negative number if it stays a leaf.
  // The result depends on the samples and the seed alone. The members of `team`, if any, are one
  // for each thread, idle, and search a large node's features in parallel. Features known to be
  // `constant` in the node are skipped, and those found so are added.
  double find(std::span<const Sample> samples, uint64_t seed, FeatureSet& constant, Split& best,
              std::span<Splitter> team = {});

  // Moves the left samples to the front, keeping their order, and returns how many they are.
  // Fills in the node's test, with any list of levels appended to `levels`.
  size_t make(const Split& split, std::span<Sample> samples, DraftNode& node,
              std::vector<uint32_t>& levels);

 private:
  void locate(std::span<const Sample> samples);
  void search_few(std::span<const uint32_t> features, uint64_t seed, Split& best);
  void search_large(std::span<const uint32_t> features, uint64_t seed, FeatureSet& constant,
                    Split& best, std::span<Splitter> team);
  template <class GoesRight>
  size_t partition(std::span<Sample> samples, const GoesRight& goes_right);

  const Context& context_;
  const RankedFeatures& features_;
  const TreeOptions& options_;
  const CutKernels& kernels_;
  double min_gain_;
  NodeSummer summer_;
  FeatureSearch search_;
  std::vector<uint32_t> feature_order_, swapped_with_, open_features_, positions_;
  std::vector<uint8_t> level_goes_right_;
  Buffer<Sample> right_samples_;
};

}  // namespace classica::tree
