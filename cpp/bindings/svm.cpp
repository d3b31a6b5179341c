#include "bindings/arrays.h"
#include "core/svm/column_stats.h"
#include "core/svm/kernel/fit.h"
#include "core/svm/kernel/predict.h"
#include "core/svm/linear/fit.h"
#include "core/svm/sgd/fit.h"

namespace classica::bindings {
namespace {

using namespace svm;

struct Training {
  Rows rows;
  const int32_t* labels;
  const double *targets, *weights;
};

// Reads a call's arguments, and keeps alive what the core will point to.
class Reader {
 public:
  Rows rows(const py::handle& matrix) {
    const bool is_dense = py::isinstance<py::array>(matrix);
    const py::array values =
        is_dense ? py::reinterpret_borrow<py::array>(matrix) : py::array(matrix.attr("data"));
    return with_float_type(values, [&]<class T>(T) -> Rows {
      if (is_dense) return matrix_of<T>(values);
      const auto sparse = std::make_shared<Sparse<T>>(matrix);
      kept_.push_back(sparse);
      return sparse->view;
    });
  }

  // Exactly n values, or null for None.
  template <class T = double>
  const T* values(const py::handle& array, size_t n) {
    if (array.is_none()) return nullptr;
    const auto kept = std::make_shared<Array<T>>(py::reinterpret_borrow<py::object>(array));
    require(static_cast<size_t>(kept->size()) == n, "an array has the wrong length");
    kept_.push_back(kept);
    return kept->data();
  }

  // No classes means a regression.
  Training training(py::handle matrix, py::handle y, size_t n_classes, py::handle weights) {
    const Rows all = rows(matrix);
    return {all, n_classes ? values<int32_t>(y, all.count) : nullptr,
            n_classes ? nullptr : values(y, all.count), values(weights, all.count)};
  }

  Kernel kernel(const py::handle& from, size_t columns) {
    Kernel kernel;
    read(from, "kind", kernel.kind);
    read(from, "gamma", kernel.gamma);
    read(from, "coef0", kernel.coef0);
    read(from, "degree", kernel.degree);
    kernel.center = values(from["center"], columns);
    kernel.scale = values(from["scale"], columns);
    return kernel;
  }

  // Options come as a dict, with an enumeration as its position.
  template <class T>
  static void read(const py::handle& from, const char* name, T& value) {
    using Plain = std::conditional_t<std::is_enum_v<T>, int, T>;
    value = static_cast<T>(from[name].cast<Plain>());
  }

 private:
  std::vector<std::shared_ptr<void>> kept_;
};

py::array_t<bool> converged(const std::vector<Outcome>& outcomes) {
  py::array_t<bool> flags(static_cast<py::ssize_t>(outcomes.size()));
  for (size_t m = 0; m < outcomes.size(); ++m) {
    flags.mutable_data()[m] = outcomes[m] == Outcome::kConverged;
  }
  return flags;
}

py::tuple stats(const Context& context, py::handle matrix, py::handle weights) {
  Reader reader;
  const Rows rows = reader.rows(matrix);
  const double* row_weights = reader.values(weights, rows.count);
  ColumnStats stats = without_gil([&] {
    if (!row_weights) return column_stats(context, rows, consecutive(rows.count), nullptr);
    const Problem kept = weighted_problem(rows.count, nullptr, row_weights, 1, 0);
    return column_stats(context, rows, kept.rows, kept.costs.data());
  });
  return py::make_tuple(to_numpy(std::move(stats.mean)), to_numpy(std::move(stats.variance)),
                        to_numpy(std::move(stats.density)));
}

py::tuple fit_kernel(const Context& context, py::handle matrix, py::handle y, size_t n_classes,
                     py::handle weights, py::handle from) {
  Reader reader;
  const Training data = reader.training(matrix, y, n_classes, weights);
  KernelSvmOptions options;
  options.kernel = reader.kernel(from, data.rows.columns);
  Reader::read(from, "cost", options.cost);
  Reader::read(from, "epsilon", options.epsilon);
  Reader::read(from, "tolerance", options.smo.tolerance);
  Reader::read(from, "max_iterations", options.smo.max_iterations);
  Reader::read(from, "cache_bytes", options.smo.cache_bytes);
  Reader::read(from, "shrinking", options.smo.shrinking);
  Machines fit = without_gil([&] {
    return n_classes ? fit_svc(context, data.rows, data.labels, n_classes, data.weights, options)
                     : fit_svr(context, data.rows, data.targets, data.weights, options);
  });
  return py::make_tuple(to_numpy(std::move(fit.multipliers)), to_numpy(std::move(fit.vectors)),
                        to_numpy(std::move(fit.starts)), to_numpy(std::move(fit.intercepts)),
                        to_numpy(std::move(fit.squared_norms)), to_numpy(std::move(fit.weights)),
                        to_numpy(std::move(fit.iterations)), converged(fit.outcomes),
                        to_numpy(std::move(fit.support)));
}

py::tuple fit_linear(const Context& context, py::handle matrix, py::handle y, size_t n_classes,
                     py::handle weights, py::handle from) {
  Reader reader;
  const Training data = reader.training(matrix, y, n_classes, weights);
  LinearSvmOptions options;
  Reader::read(from, "squared", options.objective.squared);
  Reader::read(from, "l1_penalty", options.objective.l1_penalty);
  Reader::read(from, "tolerance", options.objective.tolerance);
  Reader::read(from, "max_iterations", options.objective.max_iterations);
  Reader::read(from, "cost", options.cost);
  Reader::read(from, "epsilon", options.epsilon);
  Reader::read(from, "fit_intercept", options.fit_intercept);
  Reader::read(from, "solver", options.solver);
  Reader::read(from, "seed", options.seed);
  LinearModels fit = without_gil([&] {
    return n_classes
               ? fit_linear_svc(context, data.rows, data.labels, n_classes, data.weights, options)
               : fit_linear_svr(context, data.rows, data.targets, data.weights, options);
  });
  return py::make_tuple(to_numpy(std::move(fit.weights)), to_numpy(std::move(fit.intercepts)),
                        to_numpy(std::move(fit.iterations)), converged(fit.outcomes));
}

SgdOptions sgd_options(const py::handle& from) {
  SgdOptions options;
  Reader::read(from, "loss", options.loss);
  Reader::read(from, "epsilon", options.epsilon);
  Reader::read(from, "l1", options.l1);
  Reader::read(from, "l2", options.l2);
  Reader::read(from, "fit_intercept", options.fit_intercept);
  Reader::read(from, "schedule", options.schedule);
  Reader::read(from, "eta0", options.eta0);
  Reader::read(from, "decay", options.decay);
  Reader::read(from, "average_from", options.average_from);
  Reader::read(from, "max_epochs", options.max_epochs);
  Reader::read(from, "tolerance", options.tolerance);
  Reader::read(from, "patience", options.patience);
  Reader::read(from, "shuffle", options.shuffle);
  Reader::read(from, "seed", options.seed);
  return options;
}

py::tuple train_sgd(const Context& context, py::handle matrix, py::handle y, size_t n_classes,
                    py::handle weights, py::handle from) {
  Reader reader;
  const Training data = reader.training(matrix, y, n_classes, weights);
  const Rows& rows = data.rows;
  const SgdTargets targets{data.targets, data.labels, data.weights,
                           reader.values<uint8_t>(from["held_out"], rows.count)};
  SgdScales scales{reader.values(from["mean"], rows.columns),
                   reader.values(from["variance"], rows.columns),
                   reader.values(from["density"], rows.columns)};
  Reader::read(from, "centers", scales.centers);
  Reader::read(from, "target_spread", scales.target_spread);
  const SgdOptions options = sgd_options(from);
  const auto copy = [&](const char* name) {
    const Array<double> array(from[name]);
    return std::vector<double>(array.data(), array.data() + array.size());
  };
  SgdModels fit{copy("coefs"), copy("coef_sums"), copy("steps"), {}, {}, {}};
  without_gil([&] { fit_sgd(context, rows, targets, scales, options, fit); });
  return py::make_tuple(to_numpy(std::move(fit.coefs)), to_numpy(std::move(fit.coef_sums)),
                        to_numpy(std::move(fit.steps)), to_numpy(std::move(fit.epochs)),
                        to_numpy(std::move(fit.converged)), to_numpy(std::move(fit.losses)));
}

std::unique_ptr<KernelPredictor> make_predictor(py::handle kernel, py::handle matrix,
                                                py::handle support, py::handle multipliers,
                                                py::handle intercepts) {
  Reader reader;
  const Rows vectors = reader.rows(matrix);
  const Sparse<double> terms(multipliers);
  const std::span which(reader.values<int32_t>(support, terms.view.columns), terms.view.columns);
  return std::make_unique<KernelPredictor>(reader.kernel(kernel, vectors.columns), vectors, which,
                                           terms.view, reader.values(intercepts, terms.view.rows));
}

py::array score(const KernelPredictor& predictor, const Context& context, py::handle matrix) {
  Reader reader;
  const Rows rows = reader.rows(matrix);
  Buffer<double> scores(rows.count * predictor.machines());
  without_gil([&] { predictor.score(context, rows, scores.data()); });
  return to_numpy(std::move(scores), {rows.count, predictor.machines()});
}

py::array classify(const KernelPredictor& predictor, const Context& context, py::handle matrix,
                   size_t n_classes, bool break_ties) {
  Reader reader;
  const Rows rows = reader.rows(matrix);
  std::vector<int32_t> winners(rows.count);
  without_gil([&] { predictor.classify(context, rows, n_classes, break_ties, winners.data()); });
  return to_numpy(std::move(winners));
}

}  // namespace

void bind_svm(py::module_ module) {
  module.def("column_stats", &stats);
  module.def("fit_kernel", &fit_kernel);
  module.def("fit_linear", &fit_linear);
  module.def("fit_sgd", &train_sgd);
  py::class_<KernelPredictor>(module, "KernelPredictor")
      .def(py::init(&make_predictor))
      .def("score", &score)
      .def("classify", &classify);
}

}  // namespace classica::bindings
