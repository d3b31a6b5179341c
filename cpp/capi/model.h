#pragma once

// What stands behind a handle. A model owns its arrays, so that it can be freed without the GIL.

#include <memory>

#include "capi/arguments.h"
#include "core/data/matrix.h"
#include "core/neighbors/index.h"
#include "core/svm/kernel/kernel.h"
#include "core/tree/tree.h"

namespace classica::capi {

enum class Output { kPrediction, kProbabilities, kScores };

// The table has checked the shapes of X and of the outputs against `info`, but not X's values.
// Whatever a model doesn't override throws CLASSICA_UNSUPPORTED.
class Model {
 public:
  virtual ~Model() = default;

  virtual void predict(const Matrix& X, int n_jobs, Output output, double* out) const;
  virtual std::span<const double> centres() const;
  virtual void nearest(const Matrix& X, size_t k, int n_jobs, double* distances,
                       int64_t* rows) const;
  virtual neighbors::Within within(const Matrix& X, double radius, int n_jobs) const;

  // A width of 0 says that the model lacks that output.
  classica_info info{sizeof(classica_info), 0, 0, 0, 0, 0};
  bool has_probabilities = false;
  bool converged = true;
};

using Owned = std::unique_ptr<Model>;

classica_model issue_handle(Owned model);

// The class that some scores choose. A single score is the second class's against the first's.
inline double winner(const double* scores, size_t n) {
  return n == 1 ? *scores > 0 : static_cast<double>(std::max_element(scores, scores + n) - scores);
}

// Models from their fitted parts. n_classes is 0 for a regression.

struct TreeParts {
  // How (start + the trees' sum) / divisor is read.
  enum class Link { kMean, kIdentity, kExp, kLogits };

  std::vector<tree::Tree> trees;
  std::vector<int32_t> n_levels;
  size_t width, n_classes;
  std::vector<double> start;
  double divisor;
  Link link;
};
Owned tree_model(const Context& context, TreeParts parts);

// How a classifier's machines choose: one against the rest, or by a vote of the pairs.
enum class Vote { kHighest, kPairs, kPairsThenScores };

Owned linear_model(std::vector<double> weights, std::vector<double> intercepts, size_t n_classes,
                   Vote vote);
Owned kernel_model(const svm::Kernel& kernel, PointsView vectors, std::span<const int32_t> support,
                   SparseView<double> multipliers, const double* intercepts, size_t n_classes,
                   Vote vote);
// The centres are in the columns' own units.
Owned centre_model(std::vector<double> centres, size_t n_columns, Scaling scaling);
// The points are scaled already.
Owned search_model(const Context& context, PointsView points,
                   const neighbors::IndexOptions& options, Scaling scaling);

// The table's functions of the same names, except that these throw.

Owned fit_forest(const classica_training* given, const classica_forest_options* chosen);
Owned fit_boosting(const classica_training* given, const classica_training* held_out,
                   const classica_boosting_options* chosen);
Owned fit_svm(const classica_training* given, const classica_svm_options* chosen);
Owned fit_linear_svm(const classica_training* given, const classica_linear_svm_options* chosen);
Owned fit_kmeans(const classica_training* given, const classica_kmeans_options* chosen);
Owned build_kdtree(const classica_training* given, const classica_kdtree_options* chosen);
void spanning_tree(const classica_training* given, const classica_hdbscan_options* chosen,
                   classica_edge* edges, int64_t capacity);
void hdbscan(const classica_training* given, const classica_hdbscan_options* chosen,
             int64_t* labels, double* probabilities, double* outlier_scores, int64_t capacity);

}  // namespace classica::capi
