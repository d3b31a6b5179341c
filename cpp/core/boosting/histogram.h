#pragma once

#include <span>

#include "core/boosting/packing.h"
#include "core/boosting/row_lists.h"
#include "core/boosting/slabs.h"

namespace classica::boosting {

// One slab's share of a node's histogram. It is cumulative: entry b of a feature holds the Sums of
// the rows in bins 0 to b. Both arrays can be read a vector past their end.
struct Histogram {
  int64_t *gradients, *masses;

  Sums operator[](size_t entry) const { return {gradients[entry], masses[entry]}; }
};

// The training rows' gradients, for one tree.
struct PackedGradients {
  Packing packing;
  Buffer<int64_t> words, second_words;
};

// Sums histograms. Each thread has its own.
class HistogramSummer {
 public:
  explicit HistogramSummer(const Slabs& slabs);

  // Writes the histogram of a node's rows in every `step`-th block from `first_block` on.
  void sum(const Context& context, const Slab& slab, const PackedGradients& gradients,
           const RowLists& lists, size_t node, size_t first_block, size_t step, Histogram out);

 private:
  void add_dense(const Slab& slab, const PackedGradients& gradients, size_t n, bool is_first,
                 Histogram out);
  void add_sparse(const Slab& slab, const PackedGradients& gradients, size_t n, Histogram out);
  void cumulate_sparse(const Slab& slab, Histogram out) const;

  const Slabs& slabs_;
  Buffer<uint32_t> rows_;
  Buffer<int64_t> cells_;  // zero between calls
  Sums sparse_total_;
};

struct HistogramKernels {
  // Stores, or adds, the running sums of n cells in `gradients`, and clears the cells. With a
  // packing of one word a row, it unpacks them into `masses` too. It works in whole vectors.
  void (*cumulate)(int64_t* cells, size_t n, const Packing& packing, bool add, int64_t* gradients,
                   int64_t* masses);
  // out = a + sign * b, in whole vectors.
  void (*combine)(const int64_t* a, const int64_t* b, int sign, size_t n, int64_t* out);
};

}  // namespace classica::boosting
