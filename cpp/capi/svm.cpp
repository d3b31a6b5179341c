// Kernel and linear support vector machines.

#include <cmath>
#include <numeric>

#include "capi/model.h"
#include "core/svm/column_stats.h"
#include "core/svm/kernel/fit.h"
#include "core/svm/kernel/predict.h"
#include "core/svm/linear/fit.h"

namespace classica::capi {
namespace {

svm::Rows rows_of(PointsView points) {
  return points.visit([&]<class T>(const T* values) {
    const auto stride = static_cast<ptrdiff_t>(points.columns);
    return svm::Rows(MatrixView<T>{values, points.rows, points.columns, stride});
  });
}

classica_info info_of(size_t n_columns, size_t n_machines, size_t n_classes, Vote vote) {
  const size_t n_pairs = n_classes * (n_classes - 1) / 2;
  require(n_classes != 1 && n_machines == (n_classes <= 2           ? 1
                                           : vote == Vote::kHighest ? n_classes
                                                                    : n_pairs),
          "the classes and the machines disagree");
  const auto count = [](size_t n) { return static_cast<int64_t>(n); };
  return {sizeof(classica_info), count(n_columns), count(n_classes), 1, count(n_machines), 0};
}

class LinearModel : public Model {
 public:
  LinearModel(std::vector<double> weights, std::vector<double> intercepts, size_t n_classes,
              Vote vote)
      : weights_(std::move(weights)), intercepts_(std::move(intercepts)), vote_(vote) {
    require(!intercepts_.empty(), "there is no machine");
    info = info_of(weights_.size() / intercepts_.size(), intercepts_.size(), n_classes, vote);
  }

  void predict(const Matrix& X, int n_jobs, Output output, double* out) const override {
    const size_t d = X.columns(), n_machines = intercepts_.size();
    const bool chooses = output == Output::kPrediction && info.n_classes > 0;
    const auto predict_rows = [&](size_t begin, size_t end, int) {
      Cells room(d + n_machines);
      double* row = room.data();
      std::vector<svm::Tally> tallies(vote_ != Vote::kHighest && n_machines > 1 ? info.n_classes
                                                                                : 0);
      for (size_t i = begin; i < end; ++i) {
        X.read_row(i, row);
        double* scores = chooses ? row + d : out + i * n_machines;
        for (size_t m = 0; m < n_machines; ++m) {
          scores[m] = std::inner_product(row, row + d, &weights_[m * d], 0.0) + intercepts_[m];
        }
        if (!chooses) continue;
        out[i] = tallies.empty() ? winner(scores, n_machines)
                                 : svm::elect(scores, 1, vote_ == Vote::kPairsThenScores, tallies);
      }
    };
    if (X.rows() <= kFewRows) return predict_rows(0, X.rows(), 0);
    parallel_chunks(Context(n_jobs), X.rows(), rows_per_task(d * n_machines), predict_rows);
  }

 private:
  std::vector<double> weights_, intercepts_;
  Vote vote_;
};

class KernelModel : public Model {
 public:
  KernelModel(const svm::Kernel& kernel, PointsView vectors, std::span<const int32_t> support,
              SparseView<double> multipliers, const double* intercepts, size_t n_classes, Vote vote)
      : predictor_(kernel, rows_of(vectors), support, multipliers, intercepts), vote_(vote) {
    info = info_of(vectors.columns, predictor_.machines(), n_classes, vote);
  }

  void predict(const Matrix& X, int n_jobs, Output output, double* out) const override {
    const Context context(n_jobs);
    Buffer<double> copy;
    const svm::Rows rows = rows_of(X.points(context, {}, copy));
    if (output == Output::kScores || info.n_classes == 0)
      return predictor_.score(context, rows, out);
    std::vector<int32_t> winners(X.rows());
    predictor_.classify(context, rows, info.n_classes, vote_ == Vote::kPairsThenScores,
                        winners.data());
    std::copy(winners.begin(), winners.end(), out);
  }

 private:
  svm::KernelPredictor predictor_;
  Vote vote_;
};

svm::KernelSvmOptions kernel_options(const classica_svm_options& given, size_t n_rows,
                                     const svm::ColumnStats& stats) {
  svm::KernelSvmOptions options;
  svm::Kernel& kernel = options.kernel;
  kernel.kind = static_cast<svm::KernelKind>(whole(given.kernel, "kernel", 0, CLASSICA_SIGMOID));
  const double spread = std::accumulate(stats.variance.begin(), stats.variance.end(), 0.0);
  const double usual = spread > 0 ? 1 / spread : 1;
  kernel.gamma = non_negative(given.gamma == CLASSICA_AUTO ? usual : given.gamma, "gamma");
  require(std::isfinite(given.coef0), "coef0 must be finite");
  kernel.coef0 = given.coef0;
  kernel.degree = static_cast<int>(whole(given.degree, "degree", 0));
  // These two ignore a shift, and a centre keeps offsets out of their products.
  if (given.kernel <= CLASSICA_RBF) kernel.center = stats.mean.data();
  options.cost = given.C;
  options.epsilon = non_negative(given.epsilon, "epsilon");
  options.smo.tolerance = positive(given.tol, "tol");
  options.smo.max_iterations = given.max_iter == CLASSICA_AUTO
                                   ? std::max<size_t>(options.smo.max_iterations, 100 * n_rows)
                                   : whole(given.max_iter, "max_iter", 0, int64_t{1} << 62);
  const double megabytes = std::min(positive(given.cache_size, "cache_size"), 0x1p30);
  options.smo.cache_bytes = static_cast<size_t>(megabytes * 0x1p20);
  return options;
}

// The machines of a linear kernel, as weights on rows that are not centred.
Owned flattened(svm::Machines fit, const svm::Rows& rows, const double* center, size_t n_classes) {
  const size_t d = rows.columns, n_machines = fit.intercepts.size();
  const bool has_weights = !fit.weights.empty();
  fit.weights.resize(n_machines * d);
  for (size_t m = 0; m < n_machines; ++m) {
    double* weights = &fit.weights[m * d];
    for (int64_t k = fit.starts[m]; !has_weights && k < fit.starts[m + 1]; ++k) {
      rows.for_each(fit.support[fit.vectors[k]], [&](size_t j, double x) {
        weights[j] += fit.multipliers[k] * (x - center[j]);
      });
    }
    fit.intercepts[m] -= std::inner_product(weights, weights + d, center, 0.0);
  }
  return linear_model(std::move(fit.weights), std::move(fit.intercepts), n_classes,
                      Vote::kPairsThenScores);
}

bool all_converged(const std::vector<svm::Outcome>& outcomes) {
  return std::all_of(outcomes.begin(), outcomes.end(),
                     [](svm::Outcome outcome) { return outcome == svm::Outcome::kConverged; });
}

}  // namespace

Owned linear_model(std::vector<double> weights, std::vector<double> intercepts, size_t n_classes,
                   Vote vote) {
  return std::make_unique<LinearModel>(std::move(weights), std::move(intercepts), n_classes, vote);
}

Owned kernel_model(const svm::Kernel& kernel, PointsView vectors, std::span<const int32_t> support,
                   SparseView<double> multipliers, const double* intercepts, size_t n_classes,
                   Vote vote) {
  return std::make_unique<KernelModel>(kernel, vectors, support, multipliers, intercepts, n_classes,
                                       vote);
}

Owned fit_svm(const classica_training* given, const classica_svm_options* chosen) {
  const Training training(given, Training::kWeights | Training::kTargets);
  training.require_two_classes();
  const Context& context = training.context;
  Buffer<double> copy;
  const PointsView points = training.X.points(context, {}, copy);
  const svm::Rows rows = rows_of(points);
  const double* weights = training.weights_or_null();
  const svm::Problem kept = svm::weighted_problem(rows.count, nullptr, weights, 1, 0);
  const svm::ColumnStats stats =
      svm::column_stats(context, rows, kept.rows, weights ? kept.costs.data() : nullptr);
  const auto options =
      kernel_options(options_or(chosen, classica_svm_defaults()), rows.count, stats);

  const size_t n_classes = training.n_classes;
  svm::Machines fit =
      n_classes ? svm::fit_svc(context, rows, training.labels.data(), n_classes, weights, options)
                : svm::fit_svr(context, rows, training.y.data(), weights, options);
  const bool converged = all_converged(fit.outcomes);
  Owned model = options.kernel.kind == svm::KernelKind::kLinear
                    ? flattened(std::move(fit), rows, stats.mean.data(), n_classes)
                    : kernel_model(options.kernel, points, fit.support, fit.multiplier_matrix(),
                                   fit.intercepts.data(), n_classes, Vote::kPairsThenScores);
  model->converged = converged;
  return model;
}

Owned fit_linear_svm(const classica_training* given, const classica_linear_svm_options* chosen) {
  const classica_linear_svm_options asked = options_or(chosen, classica_linear_svm_defaults());
  const Training training(given, Training::kWeights | Training::kTargets);
  training.require_two_classes();
  const size_t n_classes = training.n_classes;
  svm::LinearSvmOptions options;
  options.objective.squared = asked.squared_loss == CLASSICA_AUTO
                                  ? n_classes > 0
                                  : flag(asked.squared_loss, "squared_loss");
  options.objective.l1_penalty = flag(asked.l1_penalty, "l1_penalty");
  require(n_classes > 0 || !asked.l1_penalty, "l1_penalty is for classification only");
  options.objective.tolerance = positive(asked.tol, "tol");
  options.objective.max_iterations = whole(asked.max_iter, "max_iter", 1);
  options.cost = positive(asked.C, "C");
  options.epsilon = non_negative(asked.epsilon, "epsilon") * (n_classes == 0);
  options.fit_intercept = flag(asked.fit_intercept, "fit_intercept");
  options.seed = training.seed;

  const Context& context = training.context;
  Buffer<double> copy;
  const svm::Rows rows = rows_of(training.X.points(context, {}, copy));
  const double* weights = training.weights_or_null();
  svm::LinearModels fit =
      n_classes
          ? svm::fit_linear_svc(context, rows, training.labels.data(), n_classes, weights, options)
          : svm::fit_linear_svr(context, rows, training.y.data(), weights, options);
  Owned model =
      linear_model(std::move(fit.weights), std::move(fit.intercepts), n_classes, Vote::kHighest);
  model->converged = all_converged(fit.outcomes);
  return model;
}

}  // namespace classica::capi
