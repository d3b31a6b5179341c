#pragma once

#include <span>
#include <vector>

#include "core/runtime/buffer.h"
#include "core/tree/grow/problem.h"

namespace classica::tree {

// Puts one node's targets and weights in fixed point, scaled so that their totals fill 50 bits.
// Whole weights stay as they are, so a weight of 2 sums to the same bits as a repeated row.
class NodeSummer {
 public:
  NodeSummer(const Targets& targets, const TreeOptions& options, double tree_weight);

  // Returns false if the node is too small or too pure to split.
  bool load(std::span<const Sample> samples);

  const NodeSums& sums() const { return sums_; }

  // The loss that a split with this score removes.
  double gain(double score) const;

 private:
  void scale_weights();
  double load_weights(size_t begin, size_t end);
  void load_classes();
  TargetRange output_range(size_t output) const;
  bool load_responses();
  void score_unsplit();

  const Targets& targets_;
  const TreeOptions& options_;
  const CutKernels& kernels_;
  double min_leaf_weight_;
  std::span<const Sample> samples_;
  Buffer<int64_t> weights_, responses_, rows_;
  std::vector<Channel> channels_;
  std::vector<double> lowest_;
  double weight_scale_ = 1, response_scale_ = 1;
  NodeSums sums_{};
};

}  // namespace classica::tree
