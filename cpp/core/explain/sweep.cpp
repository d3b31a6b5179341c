#include "core/explain/sweep.h"

#include <algorithm>
#include <numeric>
#include <optional>

#include "core/explain/tasks.h"
#include "core/tree/predict/row_block.h"
#include "core/tree/predict/walker.h"

namespace classica::explain {
namespace {

using tree::Node;
using tree::RowBlock;
using tree::TreeView;
using Members = std::span<uint32_t>;

// Moves to the front the members that go left, and counts them. Member i has cells[i * stride].
template <bool kMissing, bool kCategories>
size_t divide(const Node node, const uint32_t* sets, const double* cells, size_t stride,
              Members members, uint32_t* spare) {
  size_t n_left = 0, n_right = 0;
  for (const uint32_t member : members) {
    const size_t right =
        tree::goes_right<kMissing, kCategories>(node, cells[member * stride], sets);
    members[n_left] = spare[n_right] = member;
    n_left += 1 - right;
    n_right += right;
  }
  std::copy_n(spare, n_right, members.data() + n_left);
  return n_left;
}

// One thread's work on a chunk of rows.
class Sweeper {
 public:
  Sweeper(const Context& context, const tree::Ensemble& ensemble, const Features& features,
          const Grid& grid)
      : context_(context),
        block_(features, ensemble.used_features()),
        stride_(features.n_columns() + 1),
        points_(grid.n_points()),
        grid_cells_(grid.values.size()),
        cells_of_(features.n_columns()) {
    for (size_t i = 0; i < grid_cells_.size(); ++i) {
      const uint32_t j = grid.features[i / points_.size()];
      grid_cells_[i] = RowBlock::cell_for(grid.values[i], features.n_levels[j]);
      if (i % points_.size() == 0) cells_of_[j] = &grid_cells_[i];
    }
  }

  void load(size_t begin, size_t end) {
    if (std::exchange(begin_, begin) == begin) return;
    block_.load(begin, end);
    rows_.resize(end - begin);
    spare_.resize(std::max(rows_.size(), points_.size()));
  }

  // Calls visit(leaf, rows, points) for each leaf that some pairs of them reach.
  template <class Visit>
  void sweep(const TreeView& tree, const Visit& visit) {
    std::iota(rows_.begin(), rows_.end(), 0);
    std::iota(points_.begin(), points_.end(), 0);
    pending_.assign(1, {tree.nodes.data(), rows_, points_});
    size_t work = 0;
    while (!pending_.empty()) {
      Product product = pending_.back();
      pending_.pop_back();
      while (!product.node->is_leaf()) {
        work += product.rows.size();
        descend(product, tree.sets.data());
      }
      visit(*product.node, product.rows, product.points);
      if (work > 1 << 18) {
        context_.checkpoint();
        work = 0;
      }
    }
    context_.checkpoint();
  }

 private:
  struct Product {
    const Node* node;
    Members rows, points;
  };

  // Goes to a child that has members. If both have, the right one waits.
  void descend(Product& product, const uint32_t* sets) {
    const Node& node = *product.node;
    const double* cells = cells_of_[node.feature()];
    const bool is_swept = cells != nullptr;
    if (!is_swept) cells = block_.row(0) + node.feature() + 1;
    const auto side = is_swept ? &Product::points : &Product::rows;
    const Members members = product.*side;
    const size_t stride = is_swept ? 1 : stride_;
    const size_t n_left =
        node.test & Node::kCategorical
            ? divide<true, true>(node, sets, cells, stride, members, spare_.data())
        : is_swept || block_.has_missing()
            ? divide<true, false>(node, sets, cells, stride, members, spare_.data())
            : divide<false, false>(node, sets, cells, stride, members, spare_.data());
    product.node += node.child + (n_left == 0);
    if (n_left == 0 || n_left == members.size()) return;
    Product& waiting = pending_.emplace_back(product);
    ++waiting.node;
    waiting.*side = members.subspan(n_left);
    product.*side = members.first(n_left);
  }

  const Context& context_;
  RowBlock block_;
  size_t stride_, begin_ = SIZE_MAX;
  std::vector<uint32_t> rows_, points_, spare_;
  std::vector<double> grid_cells_;
  std::vector<const double*> cells_of_;  // by feature; null unless it is swept
  std::vector<Product> pending_;
};

// Calls visit(task, tree number, leaf, rows, points). The rows are counted from the task's first.
template <class Visit>
void sweep(const Context& context, const tree::Ensemble& ensemble, const Features& features,
           const Grid& grid, const Tasks& tasks, const Visit& visit) {
  std::vector<std::optional<Sweeper>> sweepers(context.threads());
  parallel_for(context, tasks.size(), [&](size_t index, int worker) {
    const Tasks::Task task = tasks[index];
    auto& held = sweepers[worker];
    Sweeper& sweeper = held ? *held : held.emplace(context, ensemble, features, grid);
    sweeper.load(task.begin, task.end);
    for (size_t t = task.first_tree; t < task.end_tree; ++t) {
      sweeper.sweep(ensemble.trees()[t], [&](const Node& leaf, Members rows, Members points) {
        visit(task, t, leaf, rows, points);
      });
    }
  });
}

}  // namespace

void sweep_rows(const Context& context, const tree::Ensemble& ensemble, const Features& features,
                const Grid& grid, double* out) {
  const size_t width = ensemble.width(), n_outputs = ensemble.n_outputs();
  const size_t row_size = grid.n_points() * n_outputs;
  const size_t share = ceil_div(features.n_rows, context.threads());
  const size_t chunk = std::min(share, RowBlock::capacity(4 * (features.n_columns() + row_size)));
  const Tasks tasks(features.n_rows, std::max<size_t>(chunk, 1), ensemble.trees().size(),
                    Tasks::kMostCopiedValues);
  sweep(context, ensemble, features, grid, tasks,
        [&](const Tasks::Task& task, size_t t, const Node& leaf, Members rows, Members points) {
          const auto [first, last] = std::ranges::minmax(points);
          const bool is_run = n_outputs == 1 && last - first + 1 == points.size();
          for (size_t part = 0; part < width; ++part) {
            const double value = tree::leaf_output(ensemble.trees()[t], leaf, width, part);
            if (value == 0) continue;
            for (const uint32_t row : rows) {
              double* sums = out + (task.begin + row) * row_size + ensemble.first_output(t) + part;
              if (is_run) {
                for (double& sum : std::span(sums + first, points.size())) sum += value;
              } else {
                for (const uint32_t point : points) sums[point * n_outputs] += value;
              }
            }
          }
        });
}

std::vector<double> sweep_totals(const Context& context, const tree::Ensemble& ensemble,
                                 const Features& features, const Grid& grid) {
  const size_t width = ensemble.width(), n_outputs = ensemble.n_outputs();
  const size_t size = grid.n_points() * n_outputs;
  const Tasks tasks(features.n_rows, RowBlock::capacity(features.n_columns()),
                    ensemble.trees().size(), size);
  std::vector<double> totals(tasks.size() * size);
  sweep(context, ensemble, features, grid, tasks,
        [&](const Tasks::Task& task, size_t t, const Node& leaf, Members rows, Members points) {
          double* sums =
              &totals[(task.chunk * tasks.n_groups + task.group) * size + ensemble.first_output(t)];
          for (size_t part = 0; part < width; ++part) {
            const double value = tree::leaf_output(ensemble.trees()[t], leaf, width, part) *
                                 static_cast<double>(rows.size());
            for (const uint32_t point : points) sums[point * n_outputs + part] += value;
          }
        });
  for (size_t i = size; i < totals.size(); ++i) totals[i % size] += totals[i];
  totals.resize(size);
  return totals;
}

}  // namespace classica::explain
