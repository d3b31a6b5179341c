// The models that measure distances: the KD-tree, k-means, the spanning tree and HDBSCAN.

#include <cmath>
#include <numeric>

#include "capi/model.h"
#include "core/cluster/kmeans.h"
#include "core/cluster/selection.h"
#include "core/cluster/spanning_tree.h"

namespace classica::capi {
namespace {

void require_in_range(double distance) {
  require(distance < kInfinity, "A distance is too large for float64. Rescale the columns.");
}

void check_scaling(const Scaling& scaling, size_t n_columns) {
  require(scaling.mean.size() == scaling.scale.size() &&
              (scaling.scale.empty() || scaling.scale.size() == n_columns),
          "the scales and the columns disagree");
}

std::vector<int32_t> first_rows(size_t n) {
  std::vector<int32_t> rows(n);
  std::iota(rows.begin(), rows.end(), 0);
  return rows;
}

class SearchModel : public Model {
 public:
  SearchModel(const Context& context, PointsView points, const neighbors::IndexOptions& options,
              Scaling scaling)
      : points_(context, points, first_rows(points.rows)),
        index_(context, points_.view(), options),
        metric_(options.metric),
        scaling_(std::move(scaling)) {
    check_scaling(scaling_, points.columns);
    info.n_columns = points.columns;
    info.n_points = points.rows;
  }

  void nearest(const Matrix& X, size_t k, int n_jobs, double* distances,
               int64_t* rows) const override {
    const auto write = [&](size_t query, std::span<const neighbors::Neighbor> found) {
      require_in_range(found.size() == k ? found.back().distance : kInfinity);
      for (size_t i = 0; i < k; ++i) {
        distances[query * k + i] = metric_.distance(found[i].distance);
        rows[query * k + i] = found[i].row;
      }
    };
    constexpr size_t kMostSorted = neighbors::TreeKernels::kMostSorted;
    if (X.rows() <= kFewRows && k <= kMostSorted && index_.tree()) {
      Cells row(X.columns());
      neighbors::Neighbor found[kMostSorted];
      for (size_t i = 0; i < X.rows(); ++i) {
        X.read_row(i, row.data());
        scaling_.apply(row.data());
        write(i, {found, index_.tree()->nearest(row.data(), k, found)});
      }
      return;
    }
    const Context context(n_jobs);
    Buffer<double> copy;
    neighbors::Request request;
    request.k = k;
    index_.search(context, X.points(context, scaling_, copy)).run(request, write);
  }

  neighbors::Within within(const Matrix& X, double radius, int n_jobs) const override {
    const Context context(n_jobs);
    Buffer<double> copy;
    return neighbors::within(index_.search(context, X.points(context, scaling_, copy)),
                             {&radius, 1}, false, false);
  }

 private:
  GatheredPoints points_;
  neighbors::Index index_;
  Metric metric_;
  Scaling scaling_;
};

class CentreModel : public Model {
 public:
  CentreModel(std::vector<double> centres, size_t n_columns, Scaling scaling)
      : centres_(std::move(centres)),
        scaled_(centres_),
        all_(first_rows(centres_.size() / n_columns)),
        scaling_(std::move(scaling)) {
    check_scaling(scaling_, n_columns);
    for (const int32_t c : all_) scaling_.apply(&scaled_[c * n_columns]);
    info.n_columns = n_columns;
    info.n_outputs = 1;
    info.n_points = all_.size();
  }

  void predict(const Matrix& X, int n_jobs, Output, double* out) const override {
    const size_t k = all_.size(), d = X.columns();
    if (X.rows() <= kFewRows) {
      Cells room(d + k);
      double *row = room.data(), *squares = row + d;
      for (size_t i = 0; i < X.rows(); ++i) {
        X.read_row(i, row);
        scaling_.apply(row);
        squared_distances(row, {scaled_.data(), k, d}, all_.data(), k, squares);
        const double* least = std::min_element(squares, squares + k);
        require_in_range(*least);
        out[i] = static_cast<double>(least - squares);
      }
      return;
    }
    const Context context(n_jobs);
    Buffer<double> copy;
    const auto rows = cluster::kmeans_rows(context, X.points(context, scaling_, copy));
    const Buffer<int32_t> labels = cluster::assign(context, *rows, {}, scaled_).labels;
    std::copy(labels.begin(), labels.end(), out);
  }

  std::span<const double> centres() const override { return centres_; }

 private:
  std::vector<double> centres_, scaled_;
  std::vector<int32_t> all_;
  Scaling scaling_;
};

// The training rows, unless they are so small that |difference|^p would vanish.
PointsView measurable_points(const Training& training, double p, Buffer<double>& copy) {
  require(p >= 1, "p must be at least 1");
  const PointsView points = training.X.points(training.context, {}, copy);
  const double least = p < kInfinity ? std::exp2(-800 / p) : 0;
  points.visit([&](const auto* values) {
    const auto* end = values + points.rows * points.columns;
    require(std::any_of(values, end, [&](double x) { return std::abs(x) > least; }) ||
                std::all_of(values, end, [](double x) { return x == 0; }),
            "The distances are too small for float64. Rescale the columns, or lower p.");
  });
  return points;
}

cluster::SpanningTree span(const Training& training, const classica_hdbscan_options& options) {
  const size_t min_cluster_size = whole(options.min_cluster_size, "min_cluster_size", 2);
  cluster::SpanningOptions spanning;
  spanning.index.metric.p = options.p;
  spanning.min_samples =
      static_cast<double>(whole_or_none(options.min_samples, "min_samples", 1, min_cluster_size));
  double total = 0;
  for (size_t i = 0; i < training.X.rows(); ++i) total += training.weight(i);
  require(total >= spanning.min_samples * (1 - 1e-9),
          "min_samples (by default min_cluster_size) is more than the rows count for. Lower it.");
  Buffer<double> copy;
  cluster::SpanningTree tree = cluster::span_points(
      training.context, measurable_points(training, options.p, copy), training.weights, spanning);
  if (!tree.edges.empty()) require_in_range(tree.edges.back().length);
  return tree;
}

}  // namespace

Owned search_model(const Context& context, PointsView points,
                   const neighbors::IndexOptions& options, Scaling scaling) {
  return std::make_unique<SearchModel>(context, points, options, std::move(scaling));
}

Owned centre_model(std::vector<double> centres, size_t n_columns, Scaling scaling) {
  return std::make_unique<CentreModel>(std::move(centres), n_columns, std::move(scaling));
}

Owned build_kdtree(const classica_training* given, const classica_kdtree_options* chosen) {
  const classica_kdtree_options options = options_or(chosen, classica_kdtree_defaults());
  const Training training(given, 0);
  const neighbors::IndexOptions index{
      .metric = {.p = options.p},
      .algorithm = neighbors::Algorithm::kTree,
      .leaf_size = whole(options.leaf_size, "leaf_size", 1, 1 << 20)};
  Buffer<double> copy;
  return search_model(training.context, measurable_points(training, options.p, copy), index, {});
}

Owned fit_kmeans(const classica_training* given, const classica_kmeans_options* chosen) {
  const classica_kmeans_options asked = options_or(chosen, classica_kmeans_defaults());
  const Training training(given, Training::kWeights);
  int64_t n_present = 0;
  for (size_t i = 0; i < training.X.rows(); ++i) n_present += training.weight(i) > 0;
  cluster::KMeansOptions options;
  options.k = whole(asked.n_clusters, "n_clusters", 1, n_present);
  options.restarts = whole(asked.n_init, "n_init", 1);
  options.max_iter = whole(asked.max_iter, "max_iter", 1);
  options.tol = non_negative(asked.tol, "tol");
  options.seed = training.seed;
  std::vector<double> first;
  if (Matrix::is_given(asked.init)) {
    const Matrix init(&asked.init, "init");
    require(init.rows() == options.k && init.columns() == training.X.columns(),
            "init must have a row for each cluster, and the columns of X");
    options.given = first = init.values();
    options.start = cluster::Start::kGiven;
    options.restarts = 1;
  }
  Buffer<double> copy;
  const auto rows = cluster::kmeans_rows(training.context, measurable_points(training, 2, copy));
  cluster::KMeansFit fit = cluster::fit_kmeans(training.context, *rows, training.weights, options);
  Owned model = centre_model(std::move(fit.centres), training.X.columns(), {});
  model->converged = fit.converged;
  return model;
}

void spanning_tree(const classica_training* given, const classica_hdbscan_options* chosen,
                   classica_edge* edges, int64_t capacity) {
  const Training training(given, Training::kWeights);
  output(edges, capacity, training.X.rows() - 1, "edges");
  const cluster::SpanningTree tree =
      span(training, options_or(chosen, classica_hdbscan_defaults()));
  for (const cluster::Edge& edge : tree.edges) *edges++ = {edge.a, edge.b, edge.length};
}

void hdbscan(const classica_training* given, const classica_hdbscan_options* chosen,
             int64_t* labels, double* probabilities, double* outlier_scores, int64_t capacity) {
  const classica_hdbscan_options options = options_or(chosen, classica_hdbscan_defaults());
  const Training training(given, Training::kWeights);
  const size_t n = training.X.rows();
  output(labels, capacity, n, "labels");
  if (probabilities) pointer(probabilities, "probabilities");
  if (outlier_scores) pointer(outlier_scores, "outlier_scores");
  const size_t most = whole(options.max_cluster_size, "max_cluster_size", 0);
  const cluster::SelectionOptions selection{
      flag(options.select_leaves, "select_leaves"),
      non_negative(options.cluster_selection_epsilon, "cluster_selection_epsilon"),
      most ? static_cast<double>(most) : kInfinity,
      flag(options.allow_single_cluster, "allow_single_cluster")};

  const cluster::SpanningTree tree = span(training, options);
  const cluster::CondensedTree condensed =
      cluster::condense(cluster::link(tree.edges, training.weights), tree.core_distances,
                        training.weights, static_cast<double>(options.min_cluster_size));
  const cluster::Selection found = cluster::select_clusters(condensed, training.weights, selection);
  std::copy_n(found.labels.begin(), n, labels);
  if (probabilities) std::copy_n(found.probabilities.begin(), n, probabilities);
  if (outlier_scores) std::copy_n(found.outlier_scores.begin(), n, outlier_scores);
}

}  // namespace classica::capi
