#pragma once

#include <span>
#include <vector>

#include "core/data/features.h"
#include "core/runtime/context.h"
#include "core/tree/thresholds.h"
#include "core/tree/tree.h"

namespace classica::tree {

// Trees as tests on planes, each of which has a byte for each row of a block. Leaves are numbered
// from the left, and a row holds the number of the first leaf of the node that it has reached.
struct ByteProgram {
  static constexpr size_t kBlockRows = 512, kMostLeaves = 256, kTableSize = 64, kLaneTrees = 128;

  // One node. A row goes right if its byte is above the threshold, both taken as signed.
  struct Test {
    uint32_t plane;
    uint32_t set;  // if not 0, two planes give a byte and a bit in this set, in place of that
    uint8_t threshold, node, right, depth;
  };
  struct Set {
    uint8_t bits[16];
  };
  // With AVX-512 a row looks up its own node's entry, so that one step makes all the tests of one
  // depth on one plane. A depth starts with a step whose table holds each node's `right`, and
  // whose `plane` counts the steps that follow.
  struct Step {
    uint32_t plane, set;
  };
  struct alignas(64) Table {
    uint8_t entries[kTableSize];
  };
  // For one row, AVX-512 puts trees in the lanes: this is one Test of each of kLaneTrees trees.
  struct alignas(64) Lanes {
    uint8_t plane[kLaneTrees], threshold[kLaneTrees], node[kLaneTrees], right[kLaneTrees];
  };
  struct Tree {
    size_t first_test, n_tests, first_step, n_steps, first_value, output;
  };

  const Test* tests;
  const Set* sets;
  const Step* steps;
  const Table* tables;   // by step
  const double* values;  // each tree's leaves, padded to a multiple of kTableSize
};

// Small trees, for many rows at once. Each value becomes a byte that keeps the distinctions that
// the trees draw, and then one compare tests a node for a whole vector of rows. Every node is
// tested for every row, which beats walking while trees have few nodes.
class ByteTrees {
 public:
  // Whether this way is possible, and faster than the walker.
  static bool suits(std::span<const TreeView> trees, std::span<const int32_t> n_levels);

  ByteTrees(std::span<const TreeView> trees, std::span<const int32_t> n_levels, size_t n_outputs);

  // As Ensemble::add_predictions, to the same bits.
  void add_predictions(const Context& context, const Features& features, double* out) const;

  // Whether `add_prediction` can be called.
  bool takes_one_row() const { return !lanes_.empty(); }
  void add_prediction(const double* row, double* out) const;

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
  std::vector<ByteProgram::Test> tests_;
  std::vector<ByteProgram::Set> sets_;
  std::vector<ByteProgram::Step> steps_;
  std::vector<ByteProgram::Table> tables_;
  std::vector<double> values_;
  std::vector<ByteProgram::Tree> trees_;
  std::vector<std::vector<ByteProgram::Lanes>> lanes_;  // for each kLaneTrees trees
};

struct ByteTreeKernels {
  // For a block of rows, adds the trees' values to `sums`, which is outputs by rows.
  void (*add_trees)(const ByteProgram& program, const ByteProgram::Tree* trees, size_t n_trees,
                    const uint8_t* planes, size_t n_rows, double* sums);
  // Writes one row's leaf in each of kLaneTrees trees. The row is a table of its planes' bytes.
  void (*find_row_leaves)(const ByteProgram::Lanes* tests, size_t n_tests,
                          const ByteProgram::Table& row, uint8_t* leaves);
};

}  // namespace classica::tree
