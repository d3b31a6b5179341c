#include "core/cluster/spanning_tree.h"

#include <cfloat>
#include <optional>

#include "core/cluster/boruvka.h"
#include "core/cluster/distinct.h"
#include "core/cluster/prim.h"
#include "core/neighbors/precomputed.h"
#include "core/neighbors/sparse_index.h"
#include "core/neighbors/sparse_pair.h"
#include "core/runtime/errors.h"

namespace classica::cluster {
namespace {

// The tree of the points that `search` knows, unsorted. connect(density) gives the members' edges.
SpanningTree span(const neighbors::Search& search, std::span<const double> weights,
                  const SpanningOptions& options,
                  const std::function<std::vector<Edge>(Density&)>& connect,
                  const Precedes& precedes = std::less<>()) {
  require(search.n_queries == search.n_points, "expected a square matrix of distances");
  require(weights.empty() || weights.size() == search.n_points, "expected one weight a row");
  require(options.min_samples > 0 && options.radius >= 0, "min_samples or the radius is too small");
  const double limit = options.radius < kInfinity
                           ? std::min(search.metric.reduce(options.radius), DBL_MAX)
                           : kInfinity;
  Density density = measure_density(search, weights, options.min_samples, limit);
  SpanningTree tree{connect(density), {}};
  attach_outsiders(search, density, precedes, tree.edges);
  for (Edge& edge : tree.edges) edge.length = search.metric.distance(edge.length);
  tree.core_distances.reserve(density.size());
  for (const double core : density.core) {
    tree.core_distances.push_back(core < kInfinity ? search.metric.distance(core) : kInfinity);
  }
  return tree;
}

// Points are ordered by their coordinates, so that the order of the rows settles no tie.
bool comes_first(PointsView points, size_t a, size_t b) {
  const size_t d = points.columns;
  return points.visit([&](const auto* values) {
    return std::lexicographical_compare(values + a * d, values + (a + 1) * d, values + b * d,
                                        values + (b + 1) * d);
  });
}

bool comes_first(SparseView<double> points, size_t a, size_t b) {
  bool is_less = false;
  neighbors::for_each_column(points, a, points, b, [&, differ = false](double x, double y) mutable {
    if (!differ) is_less = x < y;
    differ |= x != y;
  });
  return is_less;
}

SpanningTree finish(const Context& context, SpanningTree tree, const SpanningOptions& options) {
  const size_t n = tree.core_distances.size();
  if (options.radius < kInfinity) return tree;
  if (tree.edges.size() + 1 < n) {
    DisjointSets sets(n);
    for (const Edge& edge : tree.edges) sets.join(edge.a, edge.b);
    for (int32_t row = 1; row < static_cast<int32_t>(n); ++row) {
      if (sets.join(0, row)) tree.edges.push_back({0, row, kInfinity});
    }
  }
  sort_edges(context, tree.edges);
  return tree;
}

}  // namespace

SpanningTree span_points(const Context& context, PointsView points, std::span<const double> weights,
                         const SpanningOptions& options) {
  require(weights.empty() || weights.size() == points.rows, "expected one weight a row");
  // Equal rows become one point with their total weight.
  auto [rows, point_of_row] = find_distinct(context, points);
  const size_t n = rows.size();
  std::optional<GatheredPoints> distinct;
  if (n < points.rows) distinct.emplace(context, points, rows);
  context.advance(2 * static_cast<int64_t>(points.rows - n));

  neighbors::IndexOptions index_options = options.index;
  index_options.k = static_cast<size_t>(std::min(options.min_samples, static_cast<double>(n)));
  neighbors::Index index(context, distinct ? distinct->view() : points, index_options);
  if (index.tree()) {
    const Buffer<int32_t> was = index.renumber(context);
    distinct.reset();
    std::vector<int32_t> renamed(n), sorted_rows(n);
    for (size_t point = 0; point < n; ++point) {
      renamed[was[point]] = static_cast<int32_t>(point);
      sorted_rows[point] = rows[was[point]];
    }
    rows.swap(sorted_rows);
    for (int32_t& point : point_of_row) point = renamed[point];
  }
  std::vector<double> totals(n < points.rows || !weights.empty() ? n : 0, 0.0);
  for (size_t row = 0; row < points.rows && !totals.empty(); ++row) {
    totals[point_of_row[row]] += weights.empty() ? 1 : weights[row];
  }

  const auto connect = [&](Density& density) {
    return index.tree() ? boruvka(context, *index.tree(), index.points(), density)
                        : prim(context, index.points(), options.index.metric.p, density);
  };
  SpanningTree tree = span(index.search(context, index.points()), totals, options, connect,
                           [&](size_t a, size_t b) { return comes_first(index.points(), a, b); });

  for (Edge& edge : tree.edges) edge = {rows[edge.a], rows[edge.b], edge.length};
  std::vector<double> cores(points.rows);
  for (int32_t row = 0; row < static_cast<int32_t>(points.rows); ++row) {
    const int32_t point = point_of_row[row];
    cores[row] = tree.core_distances[point];
    if (n < points.rows && rows[point] != row) tree.edges.push_back({rows[point], row, cores[row]});
  }
  tree.core_distances.swap(cores);
  return finish(context, std::move(tree), options);
}

SpanningTree span_points(const Context& context, SparseView<double> points,
                         std::span<const double> weights, const SpanningOptions& options) {
  const neighbors::SparseIndex index(points, options.index.metric);
  const RowDistances distances{
      [&](size_t row, double* out) { index.bound(points, row, out); },
      [&](size_t row, size_t point) { return index.reduced(points, row, point); }};
  const auto connect = [&](Density& density) { return prim(context, distances, density); };
  SpanningTree tree = span(index.search(context, points), weights, options, connect,
                           [&](size_t a, size_t b) { return comes_first(points, a, b); });
  return finish(context, std::move(tree), options);
}

SpanningTree span_distances(const Context& context, PointsView distances,
                            std::span<const double> weights, const SpanningOptions& options) {
  const RowDistances rows{[&](size_t row, double* out) { distances.read(row, out); }, {}};
  const auto connect = [&](Density& density) { return prim(context, rows, density); };
  const neighbors::Search search = neighbors::search_matrix(context, distances);
  return finish(context, span(search, weights, options, connect), options);
}

SpanningTree span_distances(const Context& context, SparseView<double> distances,
                            std::span<const double> weights, const SpanningOptions& options) {
  const auto connect = [&](Density& density) { return kruskal(context, distances, density); };
  const neighbors::Search search = neighbors::search_graph(context, distances, true);
  return finish(context, span(search, weights, options, connect), options);
}

std::vector<int64_t> label_parts(const SpanningTree& forest, std::span<const double> weights) {
  const auto n = static_cast<int32_t>(forest.core_distances.size());
  DisjointSets sets(n);
  for (const Edge& edge : forest.edges) sets.join(edge.a, edge.b);
  // Core rows without weight count only where they share a part with one that has weight.
  std::vector<int64_t> labels(n, -1);
  int64_t count = 0;
  for (int32_t row = 0; row < n; ++row) {
    if (forest.core_distances[row] == kInfinity || (!weights.empty() && weights[row] == 0))
      continue;
    int64_t& label = labels[sets.find(row)];
    if (label < 0) label = count++;
  }
  for (int32_t row = 0; row < n; ++row) labels[row] = labels[sets.find(row)];
  return labels;
}

}  // namespace classica::cluster
