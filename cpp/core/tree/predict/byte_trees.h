#pragma once

#include <span>
#include <vector>

#include "core/data/features.h"
#include "core/runtime/context.h"
#include "core/tree/thresholds.h"
#include "core/tree/tree.h"

namespace classica::tree {

// Small trees, for many rows at once. Each value becomes a byte that keeps the distinctions that
// the trees draw, and then one compare tests a node for a whole vector of rows. Every node is
// tested for every row, which beats walking while trees have few nodes.
class ByteTrees {
 public:
  static constexpr size_t kBlockRows = 512, kMostLeaves = 256;

  // The nodes of a tree, in preorder. Leaves are numbered from the left, and a row holds the
  // number of the first leaf of the node that it has reached.
  struct Test {
    uint32_t plane;  // a byte for each row of the block
    uint32_t set;    // 0 to compare with `threshold`; else two planes, tested against this set
    uint8_t threshold, node, right;
  };
  struct Set {
    uint8_t bits[16];
  };
  struct Program {
    size_t first_test, n_tests, first_value, output;
  };

  // Whether this way is possible, and faster than the walker.
  static bool suits(std::span<const TreeView> trees, std::span<const int32_t> n_levels);

  ByteTrees(std::span<const TreeView> trees, std::span<const int32_t> n_levels, size_t n_outputs);

  // As Ensemble::add_predictions, to the same bits.
  void add_predictions(const Context& context, const Features& features, double* out) const;

 private:
  // Up to 254 thresholds of one feature. Its first plane has missing values low, its second high.
  struct Ruler {
    uint32_t feature, plane;
    Thresholds thresholds;
  };
  // Up to 128 groups of one feature's levels. Its planes hold each group's byte and bit in a Set.
  struct Grouping {
    uint32_t feature, plane;
    std::vector<uint8_t> group_of_level;
  };
  class Compiler;

  void fill_planes(const Features& features, const SparseColumns* sparse, size_t begin, size_t n,
                   uint8_t* planes) const;

  size_t n_outputs_;
  uint32_t n_planes_ = 0;
  std::vector<Ruler> rulers_;
  std::vector<Grouping> groupings_;
  std::vector<Test> tests_;
  std::vector<Set> sets_;
  std::vector<double> values_;  // each tree's leaves, padded to a multiple of 64
  std::vector<Program> programs_;
};

struct ByteTreeKernels {
  // For a block of rows, adds the trees' values to `sums`, which is outputs by rows.
  void (*add_trees)(const ByteTrees::Program* programs, size_t n_trees,
                    const ByteTrees::Test* tests, const ByteTrees::Set* sets, const double* values,
                    const uint8_t* planes, size_t n_rows, double* sums);
};

}  // namespace classica::tree
