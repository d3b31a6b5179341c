// classica without Python: fits each family of models and checks what it finds.
// It exits with 1 at the first wrong answer. See docs/c-api.md for how to build it.

#include <classica.h>

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <vector>

namespace {

constexpr int64_t kRows = 1500, kColumns = 5, kBlobs = 3;

const classica_api* api = nullptr;

void call(classica_status status) {
  if (status == CLASSICA_OK) return;
  std::printf("status %d: %s\n", status, api->last_error());
  std::exit(1);
}

void check(const char* what, bool holds) {
  std::printf("%s  %s\n", holds ? "ok    " : "FAILED", what);
  if (!holds) std::exit(1);
}

// Three unit cubes of points, far apart. Row i is in blob i % 3.
struct Blobs {
  explicit Blobs(uint64_t state) {
    for (int64_t i = 0; i < kRows; ++i) {
      for (int64_t j = 0; j < kColumns; ++j) {
        state = state * 6364136223846793005U + 1442695040888963407U;
        values.push_back(static_cast<double>(state >> 11) * 0x1p-53 + 4 * (j == i % kBlobs));
      }
      blobs.push_back(static_cast<double>(i % kBlobs));
      targets.push_back(values[i * kColumns] + 2 * values[i * kColumns + 4]);
    }
  }

  classica_matrix X() const { return classica_doubles(values.data(), kRows, kColumns); }

  classica_training training(bool classifies) const {
    classica_training training = classica_training_on(X());
    training.y = classica_doubles((classifies ? blobs : targets).data(), kRows, 1);
    training.n_classes = classifies ? kBlobs : 0;
    return training;
  }

  std::vector<double> values, blobs, targets;
};

// Predicts all rows at once, and some one at a time too. Releases the model.
std::vector<double> predictions(classica_model model, const Blobs& data) {
  std::vector<double> all(kRows);
  const classica_matrix X = data.X();
  call(api->predict(model, &X, 0, all.data(), kRows));
  for (int64_t i = 0; i < 20; ++i) {
    const classica_matrix row = classica_doubles(&data.values[i * kColumns], 1, kColumns);
    double one = 0;
    call(api->predict(model, &row, 1, &one, 1));
    if (std::abs(one - all[i]) > 1e-9) check("one row predicts as in a batch", false);
  }
  call(api->release(model));
  return all;
}

template <class Fit>
void check_predictor(const char* name, const Blobs& seen, const Blobs& unseen, const Fit& fit) {
  classica_model model = 0;
  classica_training training = seen.training(true);
  call(fit(&training, &model));
  const bool classifies = predictions(model, unseen) == unseen.blobs;
  training = seen.training(false);
  call(fit(&training, &model));
  const std::vector<double> predicted = predictions(model, unseen);
  double error = 0;
  for (int64_t i = 0; i < kRows; ++i) error += std::abs(predicted[i] - unseen.targets[i]) / kRows;
  check(name, classifies && error < 0.1);
}

template <class Label>
bool finds_the_blobs(const std::vector<Label>& labels) {
  for (int64_t i = 0; i < kRows; ++i) {
    if (labels[i] < 0 || labels[i] != labels[i % kBlobs]) return false;
  }
  return labels[0] != labels[1] && labels[1] != labels[2] && labels[0] != labels[2];
}

void check_neighbours(const Blobs& points, const Blobs& queries) {
  const classica_training training = classica_training_on(points.X());
  const classica_matrix X = queries.X();
  classica_model tree = 0;
  std::vector<double> distances(kRows);
  std::vector<int64_t> rows(kRows);
  call(api->build_kdtree(&training, nullptr, &tree));
  call(api->query(tree, &X, 1, 0, distances.data(), rows.data(), kRows));
  call(api->release(tree));
  bool agrees = true;
  for (int64_t q = 0; q < 100; ++q) {
    std::vector<double> squares(kRows);
    for (int64_t at = 0; at < kRows * kColumns; ++at) {
      const double gap = points.values[at] - queries.values[q * kColumns + at % kColumns];
      squares[at / kColumns] += gap * gap;
    }
    agrees &= std::min_element(squares.begin(), squares.end()) - squares.begin() == rows[q];
  }
  check("KD-tree, against a plain search", agrees);
  check("a released handle is refused", api->query(tree, &X, 1, 0, distances.data(), rows.data(),
                                                   kRows) == CLASSICA_INVALID_HANDLE);
}

void check_clusters(const Blobs& seen, const Blobs& unseen) {
  const classica_training training = classica_training_on(seen.X());
  classica_kmeans_options kmeans = classica_kmeans_defaults();
  kmeans.n_clusters = kBlobs;
  classica_model model = 0;
  call(api->fit_kmeans(&training, &kmeans, &model));
  check("k-means", finds_the_blobs(predictions(model, unseen)));

  classica_hdbscan_options hdbscan = classica_hdbscan_defaults();
  hdbscan.min_cluster_size = 30;
  std::vector<int64_t> labels(kRows);
  call(api->hdbscan(&training, &hdbscan, labels.data(), nullptr, nullptr, kRows));
  check("HDBSCAN", finds_the_blobs(labels));

  std::vector<classica_edge> edges(kRows - 1);
  call(api->spanning_tree(&training, nullptr, edges.data(), kRows - 1));
  const auto is_bridge = [](const classica_edge& edge) { return (edge.a - edge.b) % kBlobs != 0; };
  check("spanning tree", std::count_if(edges.begin(), edges.end(), is_bridge) == kBlobs - 1);
}

}  // namespace

int main() {
  check("the API's version", classica_get_api(CLASSICA_API_VERSION, &api) == CLASSICA_OK);
  const Blobs seen(1), unseen(2);
  classica_forest_options forest = classica_forest_defaults();
  forest.n_estimators = 10;
  check_predictor("random forest", seen, unseen, [&](auto* training, auto* model) {
    return api->fit_forest(training, &forest, model);
  });
  check_predictor("boosting", seen, unseen, [](auto* training, auto* model) {
    return api->fit_boosting(training, nullptr, nullptr, model);
  });
  check_predictor("kernel SVM", seen, unseen, [](auto* training, auto* model) {
    return api->fit_svm(training, nullptr, model);
  });
  check_predictor("linear SVM", seen, unseen, [](auto* training, auto* model) {
    return api->fit_linear_svm(training, nullptr, model);
  });
  check_neighbours(seen, unseen);
  check_clusters(seen, unseen);
}
