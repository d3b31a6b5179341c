#pragma once

#include <algorithm>

#include "core/runtime/parallel.h"

namespace classica::explain {

// Chunks of rows, crossed with groups of trees if the chunks alone would leave threads idle. The
// borders ignore the thread count. Each group adds to a copy of the result, of `result_size`.
struct Tasks {
  static constexpr size_t kWanted = 16, kMostCopiedValues = size_t{1} << 20;

  struct Task {
    size_t chunk, begin, end;
    size_t group, first_tree, end_tree;
  };

  Tasks(size_t n_rows, size_t chunk_rows, size_t n_trees, size_t result_size)
      : n_rows(n_rows),
        chunk_rows(chunk_rows),
        n_trees(n_trees),
        n_chunks(ceil_div(n_rows, chunk_rows)) {
    const size_t affordable = kMostCopiedValues / (result_size + 1);
    n_groups = std::max<size_t>(
        1, std::min({kWanted / std::max<size_t>(n_chunks, 1), n_trees, affordable}));
  }

  size_t size() const { return n_chunks * n_groups; }

  Task operator[](size_t index) const {
    const size_t chunk = index / n_groups, group = index % n_groups;
    return {chunk, chunk * chunk_rows,         std::min(n_rows, (chunk + 1) * chunk_rows),
            group, group * n_trees / n_groups, (group + 1) * n_trees / n_groups};
  }

  size_t n_rows, chunk_rows, n_trees, n_chunks, n_groups;
};

}  // namespace classica::explain
