#pragma once

#include <span>
#include <vector>

#include "core/explain/routing.h"
#include "core/tree/tree.h"

namespace classica::explain {

// The steps that explain one output of one tree. A subtree in which that output is constant counts
// as a leaf, which leaves out most of a deep tree for each of its classes.
class Plan {
 public:
  // `columns` has each feature's place among the `n_columns` that the model uses.
  Plan(std::span<const uint32_t> columns, size_t n_columns)
      : columns_(columns), latest_(n_columns) {}

  void make(const tree::TreeView& tree, const tree::NodeStats* stats, size_t width, size_t output);

  std::vector<Split> splits;  // each after its parent
  std::vector<Step> steps;
  size_t n_slots = 0;
  size_t n_points = 0;  // that make the quadrature exact
  double mean = 0;      // of the output over the training rows

 private:
  // The path's latest branch on some feature.
  struct Branch {
    uint32_t rows = 0;  // the set of those that have followed it; set 0 has all
    double share = 1;
  };
  struct Frame {
    uint32_t split, slot, n_features, n_sides_done;
  };

  void summarise(const tree::TreeView& tree, const tree::NodeStats* stats, size_t width,
                 size_t output);
  void open(const tree::TreeView& tree, const tree::NodeStats* stats, uint32_t node, uint32_t slot,
            uint32_t n_features);

  std::span<const uint32_t> columns_;
  std::vector<Branch> latest_;
  std::vector<Frame> path_;
  std::vector<double> means_;    // by node
  std::vector<uint8_t> varies_;  // by node
};

}  // namespace classica::explain
