#include "core/explain/tree_shap.h"

#include <algorithm>
#include <map>
#include <optional>

#include "core/explain/plan.h"
#include "core/explain/quadrature.h"
#include "core/explain/sorted_column.h"
#include "core/explain/tasks.h"
#include "core/simd/dispatch.h"

namespace classica::explain {
namespace {

constexpr size_t kMostBlocks = 16;          // share the cost of one plan
constexpr size_t kMostBlockColumns = 1024;  // in a chunk, which then stays in the cache
constexpr size_t kMostSlotPoints = 2048;    // a very deep tree takes fewer points a pass

// One thread's work on a chunk of rows.
class Explainer {
 public:
  Explainer(const Context& context, const tree::Ensemble& ensemble, const Features& features,
            std::span<const uint32_t> columns, size_t n_outputs)
      : context_(context),
        features_(features),
        used_(ensemble.used_features()),
        n_outputs_(n_outputs),
        block_(features, used_),
        plan_(columns, used_.size()) {}

  void load(size_t begin, size_t end) {
    n_rows_ = end - begin;
    const size_t n_blocks = ceil_div(n_rows_, kBlockRows);
    sums_.assign(n_outputs_ * n_blocks * used_.size() * kBlockRows, 0);
    if (std::exchange(begin_, begin) == begin) return;
    SortedColumn* column = room_for(sorted_, n_blocks * used_.size());
    for (size_t first = begin; first < end; first += kBlockRows) {
      const size_t n = std::min(kBlockRows, end - first);
      block_.load(first, first + n);
      for (const uint32_t j : used_) column++->load(block_, n, j, features_.n_levels[j] > 0);
    }
  }

  // Explains number `part` of the tree's leaves as `output`, and returns its mean.
  double add(const tree::TreeView& tree, const tree::NodeStats* stats, size_t width, size_t part,
             size_t output) {
    plan_.make(tree, stats, width, part);
    if (plan_.splits.empty()) return plan_.mean;
    const Quadrature& rule = rules_.try_emplace(plan_.n_points, plan_.n_points).first->second;
    const size_t most_points = std::clamp<size_t>(kMostSlotPoints / plan_.n_slots, 1, kMostPoints);
    const size_t step = ceil_div(plan_.n_points, ceil_div(plan_.n_points, most_points));
    double* slots = room_for(slots_, plan_.n_slots * step * kBlockRows);
    for (size_t first = 0; first < n_rows_; first += kBlockRows) {
      const uint64_t* rows = route(tree, &sorted_[first / kBlockRows * used_.size()]);
      for (size_t q = 0; q < plan_.n_points; q += step) {
        context_.checkpoint();
        kernels_.integrate({plan_.splits.data(), plan_.steps.data(), plan_.steps.size(), rows,
                            std::min(kBlockRows, n_rows_ - first), &rule.points[q],
                            &rule.weights[q], std::min(step, plan_.n_points - q), slots,
                            sums_of(first, output)});
      }
    }
    return plan_.mean;
  }

  // Adds the chunk's values to its rows of the result.
  void store(double* out) {
    for (size_t i = 0; i < n_rows_; ++i) {
      double* row = out + (begin_ + i) * features_.n_columns() * n_outputs_;
      for (size_t k = 0; k < n_outputs_; ++k) {
        const double* sums = sums_of(i, k) + i % kBlockRows;
        for (size_t c = 0; c < used_.size(); ++c)
          row[used_[c] * n_outputs_ + k] += sums[c * kBlockRows];
      }
    }
  }

 private:
  double* sums_of(size_t row, size_t output) {
    return sums_.data() + (row / kBlockRows * n_outputs_ + output) * used_.size() * kBlockRows;
  }

  // The sets of rows, as Pass takes them.
  const uint64_t* route(const tree::TreeView& tree, const SortedColumn* columns) {
    uint64_t* rows = room_for(rows_, 2 * plan_.splits.size() + 1);
    uint64_t* next = rows;
    *next++ = ~uint64_t{0};
    for (const Split& split : plan_.splits) {
      const uint64_t right =
          columns[split.column].right_of(tree.nodes[split.node], tree.sets.data());
      *next++ = rows[split.on_path] & ~right;
      *next++ = rows[split.on_path] & right;
    }
    return rows;
  }

  const Context& context_;
  const Features& features_;
  const RoutingKernels& kernels_ = simd::kernels<RoutingKernels>();
  std::span<const uint32_t> used_;
  size_t n_outputs_, begin_ = SIZE_MAX, n_rows_ = 0;
  tree::RowBlock block_;
  Plan plan_;
  std::map<size_t, Quadrature> rules_;
  Buffer<SortedColumn> sorted_;  // blocks x used features
  Buffer<uint64_t> rows_;
  Buffer<double> slots_, sums_;
};

}  // namespace

std::vector<double> tree_shap(const Context& context, const tree::Ensemble& ensemble,
                              std::span<const tree::NodeStats* const> stats,
                              const Features& features, size_t first_output, double* out) {
  const auto trees = ensemble.trees();
  const auto used = ensemble.used_features();
  const size_t width = ensemble.width(), n_outputs = ensemble.n_outputs() - first_output;
  std::vector<uint32_t> columns(features.n_columns());
  for (uint32_t c = 0; c < used.size(); ++c) columns[used[c]] = c;

  const size_t n_blocks = std::clamp<size_t>(kMostBlockColumns / (used.size() + 1), 1, kMostBlocks);
  const size_t size = features.n_rows * features.n_columns() * n_outputs;
  const Tasks tasks(features.n_rows, n_blocks * kBlockRows, trees.size(), size);
  std::vector<double> copies((tasks.n_groups - 1) * size), means(tasks.n_groups * n_outputs);
  std::vector<std::optional<Explainer>> explainers(context.threads());
  parallel_for(context, tasks.size(), [&](size_t index, int worker) {
    const Tasks::Task task = tasks[index];
    auto& held = explainers[worker];
    Explainer& explainer =
        held ? *held : held.emplace(context, ensemble, features, columns, n_outputs);
    explainer.load(task.begin, task.end);
    for (size_t t = task.first_tree; t < task.end_tree; ++t) {
      for (size_t part = 0; part < width; ++part) {
        const size_t output = ensemble.first_output(t) + part;
        if (output < first_output) continue;
        const double mean = explainer.add(trees[t], stats[t], width, part, output - first_output);
        if (task.chunk == 0) means[task.group * n_outputs + output - first_output] += mean;
      }
    }
    explainer.store(task.group == 0 ? out : &copies[(task.group - 1) * size]);
  });
  for (size_t group = 1; group < tasks.n_groups; ++group) {
    for (size_t i = 0; i < size; ++i) out[i] += copies[(group - 1) * size + i];
    for (size_t k = 0; k < n_outputs; ++k) means[k] += means[group * n_outputs + k];
  }
  means.resize(n_outputs);
  return means;
}

}  // namespace classica::explain
