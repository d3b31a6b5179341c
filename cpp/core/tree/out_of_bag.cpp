#include "core/tree/out_of_bag.h"

#include <algorithm>

#include "core/runtime/parallel.h"
#include "core/runtime/random.h"
#include "core/tree/grow/bootstrap.h"
#include "core/tree/predict/row_block.h"
#include "core/tree/predict/walker.h"

namespace classica::tree {
namespace {

// Calls visit(k, leaf) for each of the rows.
template <class Visit>
void walk_all(const TreeView& tree, std::span<const double* const> rows, const Visit& visit) {
  const Node* leaves[kMostWalks];
  for (size_t first = 0; first < rows.size(); first += kMostWalks) {
    const size_t n = std::min(kMostWalks, rows.size() - first);
    walk_rows(tree, &rows[first], n, true, leaves);
    for (size_t k = 0; k < n; ++k) visit(first + k, *leaves[k]);
  }
}

double value_at(const Features& features, size_t row, uint32_t j) {
  if (!features.is_sparse()) return features.columns[j][row];
  const int32_t* end = features.sparse_columns + features.sparse_starts[row + 1];
  const int32_t* at = std::lower_bound(features.sparse_columns + features.sparse_starts[row], end,
                                       static_cast<int32_t>(j));
  return at != end && *at == static_cast<int32_t>(j)
             ? features.sparse_values[at - features.sparse_columns]
             : 0;
}

double weight_of(const Targets& targets, uint32_t row) {
  return targets.weight({row, targets.repeats ? targets.repeats[row] : 1, 0});
}

double loss_of(const TreeView& tree, const Node& leaf, const Targets& targets, uint32_t row) {
  if (targets.width == 1) {
    return targets.by_class()
               ? 0
               : (leaf.value - targets.responses[row]) * (leaf.value - targets.responses[row]);
  }
  const auto place = static_cast<int64_t>(leaf.value);
  if (place < 0) return !targets.by_class() || -1 - place != targets.labels[row];
  const auto values = tree.values.subspan(place * targets.width, targets.width);
  if (targets.by_class())
    return std::ranges::max_element(values) - values.begin() != targets.labels[row];
  double loss = 0;
  for (size_t k = 0; k < targets.width; ++k) {
    const double error = values[k] - targets.responses[row * targets.width + k];
    loss += error * error;
  }
  return loss / static_cast<double>(targets.width);
}

// Adds each feature's rise in the tree's weighted loss over `rows`, which are ascending.
void add_rises(const Context& context, const TreeView& tree, const Features& features,
               const Targets& targets, std::span<const uint32_t> rows, Random random,
               double* rises) {
  std::vector<uint32_t> tested, donors(rows.begin(), rows.end());
  std::vector<bool> is_tested(features.n_columns());
  for (const Node& node : tree.nodes) {
    if (node.is_leaf() || is_tested[node.feature()]) continue;
    is_tested[node.feature()] = true;
    tested.push_back(node.feature());
  }
  random.shuffle(std::span(donors));

  RowBlock block(features, tested);
  const size_t capacity = RowBlock::capacity(features.n_columns());
  std::vector<double*> cells;
  std::vector<double> originals;
  for (size_t first = 0; first < rows.size(); first += cells.size()) {
    const size_t begin = rows[first], end = std::min(features.n_rows, begin + capacity);
    block.load(begin, end);
    cells.clear();
    for (size_t k = first; k < rows.size() && rows[k] < end; ++k)
      cells.push_back(block.row(rows[k] - begin));
    const auto total_loss = [&] {
      context.checkpoint();
      double loss = 0;
      walk_all(tree, cells, [&](size_t k, const Node& leaf) {
        loss += weight_of(targets, rows[first + k]) * loss_of(tree, leaf, targets, rows[first + k]);
      });
      return loss;
    };
    const double intact = total_loss();
    originals.resize(cells.size());
    for (const uint32_t j : tested) {
      for (size_t k = 0; k < cells.size(); ++k) {
        originals[k] = cells[k][j + 1];
        cells[k][j + 1] =
            RowBlock::cell_for(value_at(features, donors[first + k], j), features.n_levels[j]);
      }
      rises[j] += total_loss() - intact;
      for (size_t k = 0; k < cells.size(); ++k) cells[k][j + 1] = originals[k];
    }
  }
}

}  // namespace

std::vector<double> out_of_bag_predictions(const Context& context, const Ensemble& ensemble,
                                           const Features& features, const Targets& targets,
                                           const ForestOptions& forest) {
  const size_t n_rows = features.n_rows, width = ensemble.width();
  const auto trees = ensemble.trees();
  const Bootstrap bootstrap(targets, n_rows, forest.n_draws, forest.seed);
  std::vector<std::vector<bool>> in_bag(trees.size());
  parallel_for(context, trees.size(), [&](size_t t, int) {
    Buffer<uint32_t> draws;
    bootstrap.draw(t, draws);
    in_bag[t].assign(draws.begin(), draws.end());
  });

  std::vector<double> means(n_rows * width);
  const size_t block_rows =
      std::min(RowBlock::capacity(features.n_columns()), ceil_div(n_rows, context.threads()));
  parallel_chunks(context, n_rows, block_rows, [&](size_t begin, size_t end, int) {
    RowBlock block(features, ensemble.used_features());
    block.load(begin, end);
    std::vector<const double*> cells(end - begin);
    std::vector<size_t> rows(end - begin), n_trees(end - begin);
    for (size_t t = 0; t < trees.size(); ++t) {
      context.checkpoint();
      size_t n = 0;
      for (size_t row = begin; row < end; ++row) {
        rows[n] = row;
        cells[n] = block.row(row - begin);
        n += !in_bag[t][row];
      }
      walk_all(trees[t], std::span(cells).first(n), [&](size_t k, const Node& leaf) {
        add_leaf(trees[t], leaf, width, &means[rows[k] * width]);
        ++n_trees[rows[k] - begin];
      });
    }
    for (size_t k = begin * width; k < end * width; ++k)
      means[k] /= static_cast<double>(n_trees[k / width - begin]);
  });
  return means;
}

std::vector<double> out_of_bag_importances(const Context& context, const Ensemble& ensemble,
                                           const Features& features, const Targets& targets,
                                           const ForestOptions& forest) {
  const size_t n_columns = features.n_columns();
  const Bootstrap bootstrap(targets, features.n_rows, forest.n_draws, forest.seed);
  std::vector<double> importances(ensemble.trees().size() * n_columns);
  parallel_for(context, ensemble.trees().size(), [&](size_t t, int) {
    Buffer<uint32_t> draws;
    bootstrap.draw(t, draws);
    std::vector<uint32_t> rows;
    double weight = 0;
    for (uint32_t row = 0; row < features.n_rows; ++row) {
      if (draws[row] > 0 || weight_of(targets, row) == 0) continue;
      rows.push_back(row);
      weight += weight_of(targets, row);
    }
    const std::span rises(&importances[t * n_columns], n_columns);
    add_rises(context, ensemble.trees()[t], features, targets, rows, Random(forest.seed + 2, t),
              rises.data());
    for (double& rise : rises) rise /= weight;
    context.advance();
  });
  return importances;
}

}  // namespace classica::tree
