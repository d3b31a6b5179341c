#pragma once

#include "core/boosting/column_choice.h"
#include "core/boosting/examiner.h"

namespace classica::boosting {

// Grows one tree after another, by making the split that gains most until a limit is met.
class Grower {
 public:
  Grower(std::span<const Feature> features, const Slabs& slabs, const Options& options,
         size_t n_columns, int threads);

  // `lists` has the tree's rows in its root, and ends with them in its leaves.
  // The draft lasts until the next call.
  Draft& grow(const Context& context, const PackedGradients& gradients, const SplitRules& rules,
              RowLists& lists, uint64_t seed);

 private:
  void divide(const Context& context, const PackedGradients& gradients, RowLists& lists,
              std::span<const uint32_t> parents);
  void add_children(uint32_t parent);
  void prepare(uint32_t node, int side, Examiner::Job& job);
  void choose_batch(size_t n_splits_left);

  std::span<const Feature> features_;
  const Options& options_;
  int threads_;
  ColumnChoice columns_;
  Examiner examiner_;
  Draft draft_;
  std::vector<uint32_t> open_, batch_;  // open leaves have a split to offer
  std::vector<Division> divisions_;
  std::vector<Examiner::Job> jobs_;
};

}  // namespace classica::boosting
