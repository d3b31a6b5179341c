#include "bindings/trees.h"

#include <algorithm>

#include "core/tree/shape.h"

namespace classica::bindings {

using tree::Node;

namespace {

ColumnView column_of(const py::array& array) {
  return with_float_type(array, [&]<class T>(T) {
    return ColumnView{array.data(), array.strides(0) / static_cast<ptrdiff_t>(sizeof(T)),
                      sizeof(T) == 4};
  });
}

template <class T>
std::span<const T> hold(const py::handle& values, std::vector<py::object>& held) {
  const auto array = values.cast<Array<T>>();
  held.push_back(array);
  return span_of(array);
}

HeldEnsemble make_ensemble(const Context& context, const py::list& trees,
                           const Array<int32_t>& n_levels, size_t width, const Array<double>& start,
                           const RowReader& reader) {
  require(reader.size() == static_cast<size_t>(n_levels.size()), "the columns disagree");
  std::vector<py::object> held;
  std::vector<tree::TreeView> views;
  for (const py::handle tree : trees) {
    views.push_back({hold<Node>(tree.attr("nodes"), held), hold<double>(tree.attr("values"), held),
                     hold<uint32_t>(tree.attr("sets"), held)});
  }
  const auto levels = span_of(n_levels);
  const auto starts = span_of(start);
  tree::Ensemble ensemble = without_gil([&] {
    return tree::Ensemble(context, std::move(views), {levels.begin(), levels.end()}, width,
                          starts.size());
  });
  return {std::move(held), std::move(ensemble), reader, {starts.begin(), starts.end()}};
}

py::array sums(const HeldEnsemble& self, const Context& context, const py::object& data) {
  const HeldFeatures features(data, self.ensemble.n_levels());
  const size_t n_rows = features.view.n_rows, n_outputs = self.start.size();
  py::array_t<double> result({n_rows, n_outputs});
  double* out = result.mutable_data();
  without_gil([&] {
    for (size_t k = 0; k < n_outputs; ++k) {
      for (size_t i = 0; i < n_rows; ++i) out[i * n_outputs + k] = self.start[k];
    }
    self.ensemble.add_predictions(context, features.view, out);
  });
  return result;
}

// Keeps the GIL: releasing it would cost more than the walk.
py::object sum_row(const HeldEnsemble& self, py::handle row) {
  const size_t n_outputs = self.start.size();
  std::vector<double> cells(n_outputs + 1 + self.reader.size());
  if (!self.reader.read(row, &cells[n_outputs + 1])) return py::none();
  std::ranges::copy(self.start, cells.begin());
  self.ensemble.add_prediction(&cells[n_outputs], cells.data());
  py::list result(n_outputs);
  for (size_t k = 0; k < n_outputs; ++k) result[k] = cells[k];
  return result;
}

py::array leaves(const HeldEnsemble& self, const Context& context, const py::object& data) {
  const HeldFeatures features(data, self.ensemble.n_levels());
  py::array_t<int32_t> result({features.view.n_rows, self.ensemble.trees().size()});
  int32_t* out = result.mutable_data();
  without_gil([&] { self.ensemble.find_leaves(context, features.view, out); });
  return result;
}

}  // namespace

HeldFeatures::HeldFeatures(const py::object& data, std::span<const int32_t> n_levels) : held{data} {
  view.n_levels = n_levels;
  size_t n_columns = 0;
  if (py::isinstance<py::list>(data)) {
    for (const py::handle item : data) {
      const auto column = item.cast<py::array>();
      if (n_columns++ == 0) view.n_rows = column.size();
      require(column.ndim() == 1 && static_cast<size_t>(column.size()) == view.n_rows,
              "the columns differ in length");
      view.columns.push_back(column_of(column));
      held.push_back(column);
    }
  } else if (py::isinstance<py::array>(data)) {
    const auto array = data.cast<py::array>();
    require(array.ndim() == 2, "expected a 2-D array");
    view.n_rows = array.shape(0);
    n_columns = array.shape(1);
    view.columns.assign(n_columns, column_of(array));
    for (size_t j = 1; j < n_columns; ++j) {
      view.columns[j].data = static_cast<const char*>(view.columns[j - 1].data) + array.strides(1);
    }
  } else {
    std::tie(view.n_rows, n_columns) = data.attr("shape").cast<std::pair<size_t, size_t>>();
    view.sparse_values = column_of(data.attr("data"));
    view.sparse_columns = hold<int32_t>(data.attr("indices"), held).data();
    view.sparse_starts = hold<int64_t>(data.attr("indptr"), held).data();
  }
  require(n_columns == n_levels.size(), "the table and the model differ in their columns");
}

py::dict to_python(tree::Tree&& tree) {
  py::dict arrays;
  const auto add = [&](const char* name, auto& values) {
    if (!values.empty()) arrays[name] = to_numpy(std::move(values));
  };
  add("nodes", tree.nodes);
  add("stats", tree.stats);
  add("values", tree.values);
  add("sets", tree.sets);
  add("n_rows", tree.n_rows);
  add("drawn_targets", tree.drawn_targets);
  arrays["loss"] = tree.loss;
  return arrays;
}

void bind_trees(py::module_ module) {
  PYBIND11_NUMPY_DTYPE(Node, value, child, test);
  PYBIND11_NUMPY_DTYPE(tree::NodeStats, weight, loss_share);
  module.attr("NODE") = py::dtype::of<Node>();
  module.attr("NODE_STATS") = py::dtype::of<tree::NodeStats>();

  py::class_<RowReader>(module, "RowReader").def(py::init<const py::list&, const py::list&>());
  py::class_<HeldEnsemble>(module, "Ensemble")
      .def(py::init(&make_ensemble))
      .def("sums", &sums)
      .def("sum_row", &sum_row)
      .def("leaves", &leaves);

  module.def("depths",
             [](const Array<Node>& nodes) { return to_numpy(tree::depths(span_of(nodes))); });
  module.def("subtree_sums", [](const Array<Node>& nodes, const Array<double>& values) {
    std::vector<double> totals(values.data(), values.data() + values.size());
    tree::sum_over_subtrees(span_of(nodes), totals);
    return to_numpy(std::move(totals), {values.shape(), values.shape() + values.ndim()});
  });
}

}  // namespace classica::bindings
