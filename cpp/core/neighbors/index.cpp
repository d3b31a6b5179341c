#include "core/neighbors/index.h"

#include "core/runtime/errors.h"

namespace classica::neighbors {
namespace {

std::vector<int32_t> evenly_spaced(size_t n, size_t count, size_t offset = 0) {
  std::vector<int32_t> rows(count);
  for (size_t i = 0; i < count; ++i) rows[i] = static_cast<int32_t>((i * n / count + offset) % n);
  return rows;
}

// A search in the tree, as a share of the time of one by brute force. The constants are cycles,
// fitted to timings; only their ratios matter, and nothing here depends on a clock.
double cost_share(const KdTree& tree, PointsView queries, const IndexOptions& options) {
  const auto d = static_cast<double>(queries.columns), n = static_cast<double>(tree.size());
  const double work = tree.work(queries, evenly_spaced(queries.rows, 24, 1), options.k + 1);
  const double in_tree = work * (1.2 + 0.22 * d);
  const double for_each_point = options.metric.p == 2 ? 0.1 + d / 56 : 1 + d / 8;
  return in_tree / (n * for_each_point + static_cast<double>(options.k) * (600 + 2 * d));
}

// Whether a tree on a sample does well enough for one on all the points to be worth a try. A tree's
// share of the cost falls as it grows, at best in proportion.
bool is_promising(const Context& context, PointsView points, const IndexOptions& options) {
  const size_t n = std::max<size_t>(points.rows / 32, 1024);
  if (points.columns <= 12 || points.rows < 2 * n) return true;
  const GatheredPoints sample(context, points, evenly_spaced(points.rows, n));
  const KdTree tree(context, sample.view(), options.metric.p, options.leaf_size);
  const double work = tree.work(points, evenly_spaced(points.rows, 12, 1), 1);
  return work <
         static_cast<double>(n) * (options.metric.p == 2 && points.columns > 32 ? 0.35 : 0.7);
}

}  // namespace

Index::Index(const Context& context, PointsView points, const IndexOptions& options)
    : points_(points), metric_(options.metric) {
  require(points.rows > 0 && points.columns > 0, "there are no points to search");
  require(options.metric.p >= 1 && options.leaf_size > 0, "p and leaf_size must be at least 1");
  const bool chooses = options.algorithm == Algorithm::kAuto && points.columns > 4;
  if (chooses ? is_promising(context, points, options) : options.algorithm != Algorithm::kBrute) {
    tree_.emplace(context, points, metric_.p, options.leaf_size);
    if (chooses && cost_share(*tree_, points, options) > 1) tree_.reset();
  }
  if (!tree_) brute_.emplace(context, points, metric_.p);
}

Search Index::search(const Context& context, PointsView queries) const {
  require(queries.columns == points_.columns, "the queries and the points differ in width");
  const bool are_own = queries.data == points_.data && queries.rows == points_.rows;
  return {queries.rows, points_.rows, metric_,
          [this, &context, queries, are_own](const Request& request, const Sink& sink) {
            if (tree_) tree_->search(context, queries, are_own, request, sink);
            if (brute_) brute_->search(context, queries, request, sink);
          }};
}

Buffer<int32_t> Index::renumber(const Context& context) {
  if (!tree_) return {};
  Buffer<int32_t> rows = tree_->renumber();
  points_ = sorted_.emplace(context, points_, rows).view();
  return rows;
}

}  // namespace classica::neighbors
