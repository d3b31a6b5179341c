#include "bindings/points.h"
#include "core/cluster/selection.h"
#include "core/cluster/spanning_tree.h"

namespace classica::bindings {
namespace {

using namespace cluster;

SpanningTree span_any(const Context& context, const py::object& rows, bool are_distances,
                      std::span<const double> weights, const SpanningOptions& options) {
  const auto run = [&](auto view) {
    return without_gil([&] {
      return are_distances ? span_distances(context, view, weights, options)
                           : span_points(context, view, weights, options);
    });
  };
  return py::isinstance<py::array>(rows) ? run(points_of(rows)) : run(Sparse<double>(rows).view);
}

// One row of `Width` doubles for each item.
template <size_t Width, class Item, class Fields>
py::array table_of(const std::vector<Item>& items, const Fields& fields) {
  Buffer<double> values(items.size() * Width);
  for (size_t i = 0; i < items.size(); ++i) {
    const std::array<double, Width> row = fields(items[i]);
    for (size_t j = 0; j < Width; ++j) values[i * Width + j] = row[j];
  }
  return to_numpy(std::move(values), {items.size(), Width});
}

py::tuple spanning_tree(const Context& context, const py::object& rows, bool are_distances,
                        const Array<double>& weights, const neighbors::IndexOptions& index,
                        double min_samples) {
  SpanningTree tree =
      span_any(context, rows, are_distances, span_of(weights), {index, min_samples});
  const py::array edges = table_of<3>(tree.edges, [](const Edge& edge) {
    return std::array<double, 3>{1.0 * edge.a, 1.0 * edge.b, edge.length};
  });
  return py::make_tuple(edges, to_numpy(std::move(tree.core_distances)));
}

py::tuple dbscan(const Context& context, const py::object& rows, bool are_distances,
                 const Array<double>& weights, const neighbors::IndexOptions& index,
                 double min_samples, double radius) {
  const std::span<const double> counts = span_of(weights);
  SpanningTree forest =
      span_any(context, rows, are_distances, counts, {index, min_samples, radius});
  std::vector<int64_t> labels = without_gil([&] { return label_parts(forest, counts); });
  return py::make_tuple(to_numpy(std::move(labels)), to_numpy(std::move(forest.core_distances)));
}

// Needs no GIL.
std::vector<Merge> link_table(std::span<const double> table, std::span<const double> weights) {
  std::vector<Edge> edges(table.size() / 3);
  const auto row = [](double value) {
    return value >= 0 && value < INT32_MAX ? static_cast<int32_t>(value) : -1;
  };
  for (size_t i = 0; i < edges.size(); ++i) {
    edges[i] = {row(table[3 * i]), row(table[3 * i + 1]), table[3 * i + 2]};
  }
  return link(edges, weights);
}

py::array linkage(const Array<double>& edges, const Array<double>& weights) {
  const auto table = span_of(edges), counts = span_of(weights);
  return table_of<4>(without_gil([&] { return link_table(table, counts); }), [](const Merge& m) {
    return std::array<double, 4>{1.0 * m.left, 1.0 * m.right, m.distance, m.weight};
  });
}

py::dict extract(const Array<double>& edges, const Array<double>& core_distances,
                 const Array<double>& weights, double min_cluster_size,
                 const SelectionOptions& options) {
  const auto table = span_of(edges), cores = span_of(core_distances), counts = span_of(weights);
  CondensedTree tree;
  Selection chosen = without_gil([&] {
    tree = condense(link_table(table, counts), cores, counts, min_cluster_size);
    return select_clusters(tree, counts, options);
  });
  py::dict result;
  result["clusters"] = table_of<5>(tree.clusters, [](const Cluster& c) {
    return std::array<double, 5>{1.0 * c.parent, c.birth, c.death, c.weight, c.stability};
  });
  result["cluster_of_row"] = to_numpy(std::move(tree.cluster_of_row));
  result["level_of_row"] = to_numpy(std::move(tree.level_of_row));
  result["labels"] = to_numpy(std::move(chosen.labels));
  result["probabilities"] = to_numpy(std::move(chosen.probabilities));
  result["outlier_scores"] = to_numpy(std::move(chosen.outlier_scores));
  result["selected"] = to_numpy(std::move(chosen.clusters));
  result["persistence"] = to_numpy(std::move(chosen.persistence));
  result["entry_levels"] = to_numpy(std::move(chosen.entry_levels));
  return result;
}

}  // namespace

void bind_density(py::module_ module) {
  py::class_<SelectionOptions>(module, "SelectionOptions")
      .def(py::init<bool, double, double, bool>());
  module.def("spanning_tree", &spanning_tree);
  module.def("dbscan", &dbscan);
  module.def("linkage", &linkage);
  module.def("extract", &extract);
}

}  // namespace classica::bindings
