#include "core/tree/predict/ensemble.h"

#include <algorithm>
#include <atomic>
#include <optional>

#include "core/runtime/errors.h"
#include "core/runtime/parallel.h"
#include "core/tree/predict/byte_trees.h"
#include "core/tree/predict/row_block.h"
#include "core/tree/predict/walker.h"

namespace classica::tree {

// The trees are compiled to bytes once they have predicted enough rows to repay it. No thread
// waits for that: the others go on with the walker.
struct Ensemble::Compiled {
  static constexpr size_t kLeastRows = 32, kRowsToRepay = 1024;

  std::atomic<size_t> n_rows{0};
  std::atomic<bool> is_claimed{false}, is_ready{false};
  std::unique_ptr<ByteTrees> trees;
};

Ensemble::Ensemble(const Context& context, std::vector<TreeView> trees,
                   std::vector<int32_t> n_levels, size_t width, size_t n_outputs)
    : trees_(std::move(trees)),
      n_levels_(std::move(n_levels)),
      width_(width),
      n_outputs_(n_outputs) {
  require(width > 0 && n_outputs > 0 && n_outputs % width == 0 && !n_levels_.empty(),
          "the trees and the model's shape disagree");
  std::vector<std::vector<uint8_t>> tested(context.threads());  // by cell, for each thread
  const size_t chunk = trees_.empty() ? 1 : 1 + 8192 / (trees_[0].nodes.size() + 1);
  parallel_chunks(context, trees_.size(), chunk, [&](size_t begin, size_t end, int worker) {
    tested[worker].resize(n_levels_.size() + 1);
    uint8_t* cells = tested[worker].data();
    for (size_t t = begin; t < end; ++t) {
      validate(trees_[t], n_levels_, width);
      for (const Node& node : trees_[t].nodes) cells[node.test >> Node::kFlagBits] = 1;
    }
  });
  for (uint32_t j = 0; j < n_levels_.size(); ++j) {
    if (std::ranges::any_of(tested,
                            [&](const auto& cells) { return !cells.empty() && cells[j + 1]; })) {
      used_features_.push_back(j);
      has_categories_ |= n_levels_[j] > 0;
    }
  }
  for (size_t t = 0; t < trees_.size(); ++t)
    first_output_.push_back(static_cast<uint32_t>(t * width % n_outputs));
  if (width == 1 && ByteTrees::suits(trees_, n_levels_)) compiled_ = std::make_shared<Compiled>();
}

const ByteTrees* Ensemble::bytes_for(size_t n_new_rows) const {
  if (!compiled_) return nullptr;
  auto& [n_rows, is_claimed, is_ready, bytes] = *compiled_;
  if (!is_ready) {
    n_rows += n_new_rows;
    if (n_rows < Compiled::kRowsToRepay || is_claimed.exchange(true)) return nullptr;
    bytes = std::make_unique<ByteTrees>(trees_, n_levels_, n_outputs_);
    is_ready = true;
  }
  return bytes.get();
}

// Calls visit(tree, leaf) for each tree in order.
template <class Visit>
void Ensemble::visit_row(const double* cells, bool has_missing, const Visit& visit) const {
  const Node* leaves[kMostWalks];
  for (size_t first = 0; first < trees_.size(); first += kMostWalks) {
    const size_t n = std::min(kMostWalks, trees_.size() - first);
    walk_trees(&trees_[first], n, cells, {has_missing, has_categories_}, leaves);
    for (size_t k = 0; k < n; ++k) visit(first + k, *leaves[k]);
  }
}

// Calls visit(row, tree, leaf), for each row in the order of the trees. A block of rows goes
// through one tree at a time, so that the tree stays in the cache.
template <class Visit>
void Ensemble::visit_leaves(const Context& context, const Features& features,
                            const Visit& visit) const {
  const size_t n_rows = features.n_rows, threads = context.threads();
  // A single tree gains nothing from a large block.
  const size_t capacity =
      std::min(RowBlock::capacity(features.n_columns()), 1024 * (trees_.size() + 1));
  const size_t n_blocks = round_up(ceil_div(n_rows, capacity), threads);
  const size_t block_rows =
      std::max(ceil_div(n_rows, n_blocks), std::min(capacity, 2048 / (trees_.size() + 1) + 1));
  std::vector<std::optional<RowBlock>> blocks(threads);
  parallel_chunks(context, n_rows, block_rows, [&](size_t begin, size_t end, int worker) {
    RowBlock& block =
        blocks[worker] ? *blocks[worker] : blocks[worker].emplace(features, used_features_);
    block.load(begin, end);
    if (end - begin < 16) {
      for (size_t i = begin; i < end; ++i) {
        visit_row(block.row(i - begin), block.has_missing(),
                  [&](size_t t, const Node& leaf) { visit(i, t, leaf); });
      }
      return;
    }
    std::vector<const double*> rows(end - begin);
    for (size_t i = 0; i < rows.size(); ++i) rows[i] = block.row(i);
    const Node* leaves[kMostWalks];
    for (size_t t = 0; t < trees_.size(); ++t) {
      context.checkpoint();
      for (size_t first = 0; first < rows.size(); first += kMostWalks) {
        if (first > 0 && trees_[t].nodes.size() > 1 << 16) context.checkpoint();
        const size_t n = std::min(kMostWalks, rows.size() - first);
        walk_rows(trees_[t], &rows[first], n, block.has_missing(), leaves);
        for (size_t k = 0; k < n; ++k) visit(begin + first + k, t, *leaves[k]);
      }
    }
  });
}

void Ensemble::add_predictions(const Context& context, const Features& features,
                               double* out) const {
  // Each feature in use costs the bytes as much as a tree costs the walker, or more if it is
  // sparse.
  const size_t cost = used_features_.size() / (features.is_sparse() ? 2 : 16);
  if (features.n_rows >= Compiled::kLeastRows && cost < trees_.size()) {
    const ByteTrees* bytes = bytes_for(features.n_rows);
    if (bytes) return bytes->add_predictions(context, features, out);
  }
  visit_leaves(context, features, [&](size_t row, size_t t, const Node& leaf) {
    add_leaf(trees_[t], leaf, width_, out + row * n_outputs_ + first_output_[t]);
  });
}

void Ensemble::add_prediction(double* cells, double* out) const {
  const ByteTrees* bytes = has_categories_ ? nullptr : bytes_for(1);
  if (bytes && bytes->takes_one_row()) return bytes->add_prediction(cells + 1, out);
  cells[0] = -HUGE_VAL;
  bool has_missing = false;
  for (const uint32_t j : used_features_) {
    if (n_levels_[j] > 0) cells[j + 1] = RowBlock::cell_for(cells[j + 1], n_levels_[j]);
    has_missing |= std::isnan(cells[j + 1]);
  }
  if (n_outputs_ == 1) {
    double sum = *out;
    visit_row(cells, has_missing, [&](size_t, const Node& leaf) { sum += leaf.value; });
    *out = sum;
    return;
  }
  visit_row(cells, has_missing, [&](size_t t, const Node& leaf) {
    add_leaf(trees_[t], leaf, width_, out + first_output_[t]);
  });
}

void Ensemble::find_leaves(const Context& context, const Features& features, int32_t* out) const {
  visit_leaves(context, features, [&](size_t row, size_t t, const Node& leaf) {
    out[row * trees_.size() + t] = static_cast<int32_t>(&leaf - trees_[t].nodes.data());
  });
}

}  // namespace classica::tree
