#include "bindings/points.h"
#include "core/distance/pairwise.h"
#include "core/neighbors/index.h"
#include "core/neighbors/precomputed.h"
#include "core/neighbors/sparse_index.h"

namespace classica::bindings {
namespace {

using namespace neighbors;

// Dense or sparse points with their index; or neither, for precomputed distances.
class Finder {
 public:
  Finder() = default;

  Finder(const Context& context, const py::object& points, const IndexOptions& options)
      : points_(points) {
    if (py::isinstance<py::array>(points)) {
      const PointsView view = points_of(points);
      without_gil([&] { dense_.emplace(context, view, options); });
    } else {
      const SparseView<double> view = entries_.emplace(points).view;
      without_gil([&] { sparse_.emplace(view, options.metric); });
    }
  }

  bool uses_tree() const { return dense_ && dense_->tree(); }

  // Runs action(search) without the GIL.
  template <class Action>
  auto run(const Context& context, const py::object& queries, bool are_own,
           const Action& action) const {
    std::optional<Sparse<double>> rows;
    if (!dense_ && (sparse_ || !py::isinstance<py::array>(queries))) rows.emplace(queries);
    const Search search = dense_    ? dense_->search(context, points_of(queries))
                          : sparse_ ? sparse_->search(context, rows->view)
                          : rows    ? search_graph(context, rows->view, are_own)
                                    : search_matrix(context, points_of(queries));
    return without_gil([&] { return action(search); });
  }

 private:
  py::object points_;
  std::optional<Sparse<double>> entries_;
  std::optional<Index> dense_;
  std::optional<SparseIndex> sparse_;
};

py::tuple find_nearest(const Finder& finder, const Context& context, const py::object& queries,
                       size_t k, bool skip_self) {
  Nearest found = finder.run(context, queries, skip_self,
                             [&](const Search& search) { return nearest(search, k, skip_self); });
  const std::vector<size_t> shape{found.rows.size() / k, k};
  return py::make_tuple(to_numpy(std::move(found.distances), shape),
                        to_numpy(std::move(found.rows), shape));
}

py::tuple find_within(const Finder& finder, const Context& context, const py::object& queries,
                      const Array<double>& radii, bool skip_self, bool count_only) {
  const std::span<const double> limits = span_of(radii);
  Within found = finder.run(context, queries, skip_self, [&](const Search& search) {
    return within(search, limits, skip_self, count_only);
  });
  return py::make_tuple(to_numpy(std::move(found.distances)), to_numpy(std::move(found.rows)),
                        to_numpy(std::move(found.starts)));
}

}  // namespace

void bind_neighbors(py::module_ module) {
  py::class_<IndexOptions>(module, "IndexOptions")
      .def(py::init(
          [](double p, int report, double unit, int algorithm, size_t leaf_size, size_t k) {
            return IndexOptions{{p, static_cast<Metric::Report>(report), unit},
                                static_cast<Algorithm>(algorithm),
                                leaf_size,
                                k};
          }));
  py::class_<Finder>(module, "Finder")
      .def(py::init<>())
      .def(py::init<const Context&, const py::object&, const IndexOptions&>())
      .def_property_readonly("uses_tree", &Finder::uses_tree)
      .def("nearest", &find_nearest)
      .def("within", &find_within);
  module.def("pairwise_distances", [](const Context& context, const py::object& many,
                                      const py::object& few, const IndexOptions& options) {
    const PointsView a = points_of(many), b = points_of(few);
    return to_numpy(without_gil([&] { return pairwise_distances(context, a, b, options.metric); }),
                    {a.rows, b.rows});
  });
}

}  // namespace classica::bindings
