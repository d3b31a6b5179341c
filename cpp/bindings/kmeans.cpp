#include "bindings/points.h"
#include "core/cluster/minibatch.h"
#include "core/distance/pairwise.h"

namespace classica::bindings {
namespace {

using namespace cluster;

// Dense or sparse rows, prepared once for any number of calls from one thread.
class Rows {
 public:
  Rows(const Context& context, const py::object& rows) : source_(rows) {
    const auto prepare = [&](auto view) {
      return without_gil([&] { return kmeans_rows(context, view); });
    };
    rows_ = py::isinstance<py::array>(rows) ? prepare(points_of(rows))
                                            : prepare(sparse_.emplace(rows).view);
  }

  KMeansRows& operator*() const { return *rows_; }

  py::array centres(std::vector<double>&& values) const {
    const size_t d = rows_->columns(), k = values.size() / d;
    return to_numpy(std::move(values), {k, d});
  }

 private:
  py::object source_;
  std::optional<Sparse<double>> sparse_;
  std::unique_ptr<KMeansRows> rows_;
};

struct Settings : MiniBatchOptions {
  Array<double> given;
};

Settings make_settings(size_t k, int start, const Array<double>& given, size_t restarts,
                       size_t max_iter, double tol, uint64_t seed) {
  Settings settings{{}, given};
  settings.kmeans = {k,   static_cast<Start>(start), span_of(given), restarts, max_iter, tol, true,
                     seed};
  return settings;
}

py::tuple fit(const Rows& rows, const Context& context, const Array<double>& weights,
              const Settings& settings, bool skips_rows) {
  KMeansOptions options = settings.kmeans;
  options.skips_rows = skips_rows;
  const auto counts = span_of(weights);
  KMeansFit fit = without_gil([&] { return fit_kmeans(context, *rows, counts, options); });
  return py::make_tuple(rows.centres(std::move(fit.centres)),
                        to_numpy(std::move(fit.assignment.labels)), fit.assignment.inertia,
                        fit.iterations, fit.converged);
}

py::array start(const Rows& rows, const Context& context, const Array<double>& weights,
                const Settings& settings) {
  const auto counts = span_of(weights);
  return rows.centres(
      without_gil([&] { return first_centres(context, *rows, counts, settings.kmeans, 0); }));
}

py::tuple label(const Rows& rows, const Context& context, const Array<double>& weights,
                const Array<double>& centres) {
  const auto counts = span_of(weights), values = span_of(centres);
  Assignment result = without_gil([&] { return assign(context, *rows, counts, values); });
  return py::make_tuple(to_numpy(std::move(result.labels)), result.inertia);
}

py::tuple step(const Rows& rows, const Context& context, const Array<double>& weights,
               const Array<double>& centres) {
  const auto counts = span_of(weights), values = span_of(centres);
  Step result = without_gil([&] { return kmeans_step(context, *rows, counts, values); });
  return py::make_tuple(rows.centres(std::move(result.means.centres)),
                        to_numpy(std::move(result.means.weights)), result.assignment.inertia);
}

py::tuple tuple_of(const Rows& rows, MiniBatchState&& state) {
  return py::make_tuple(rows.centres(std::move(state.means.centres)),
                        to_numpy(std::move(state.means.weights)), state.steps,
                        state.rows_since_reassignment);
}

py::tuple fit_batches(const Rows& rows, const Context& context, const Array<double>& weights,
                      const Settings& settings) {
  const auto counts = span_of(weights);
  return tuple_of(rows,
                  without_gil([&] { return fit_minibatch(context, *rows, counts, settings); }));
}

py::tuple learn(const Rows& rows, const Context& context, const Array<double>& weights,
                const Settings& settings, const Array<double>& centres, const Array<double>& totals,
                size_t steps, size_t rows_since_reassignment) {
  const auto copy = [](const Array<double>& array) {
    return std::vector<double>(array.data(), array.data() + array.size());
  };
  MiniBatchState state{{copy(centres), copy(totals)}, steps, rows_since_reassignment};
  const auto counts = span_of(weights);
  without_gil([&] { learn_batch(context, *rows, counts, settings, state); });
  return tuple_of(rows, std::move(state));
}

py::array distances(const Context& context, const py::object& rows, const Array<double>& centres) {
  const PointsView few = points_of(centres);
  if (py::isinstance<py::array>(rows)) {
    const PointsView many = points_of(rows);
    return to_numpy(without_gil([&] { return pairwise_distances(context, many, few, {}); }),
                    {many.rows, few.rows});
  }
  const Sparse<double> many(rows);
  require(many.view.columns == few.columns && few.columns > 0,
          "the centres and the rows differ in width");
  const auto values = span_of(centres);
  return to_numpy(without_gil([&] { return distances_to_centres(context, many.view, values); }),
                  {many.view.rows, few.rows});
}

}  // namespace

void bind_kmeans(py::module_ module) {
  py::class_<Settings>(module, "Settings")
      .def(py::init(&make_settings))
      .def("set_batches", [](Settings& settings, size_t size, size_t patience, double ratio) {
        settings.batch_size = size;
        settings.patience = patience;
        settings.reassignment_ratio = ratio;
      });
  py::class_<Rows>(module, "Rows")
      .def(py::init<const Context&, const py::object&>())
      .def("fit", &fit)
      .def("start", &start)
      .def("assign", &label)
      .def("step", &step)
      .def("fit_batches", &fit_batches)
      .def("learn_batch", &learn);
  module.def("distances", &distances);
}

}  // namespace classica::bindings
