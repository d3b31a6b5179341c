/* classica's C API, in C99. No call needs Python's GIL, and none lets an exception out.
 *
 * An extension module gets the table of functions from classica_import, in classica_python.h. A
 * program that links the CMake target classica::capi gets it from classica_get_api.
 */
#ifndef CLASSICA_H
#define CLASSICA_H

#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* A later version only appends: functions to the table, and fields to the structs with a size. */
#define CLASSICA_API_VERSION 1

typedef int32_t classica_status;
enum {
  CLASSICA_OK = 0,
  CLASSICA_INVALID_ARGUMENT = 1,
  CLASSICA_INVALID_HANDLE = 2, /* it was never issued, or has been released */
  CLASSICA_UNSUPPORTED = 3,    /* this kind of model lacks the function */
  CLASSICA_VERSION_MISMATCH = 4,
  CLASSICA_OUTPUT_TOO_SMALL = 5,
  CLASSICA_OUT_OF_MEMORY = 6,
  CLASSICA_CANCELLED = 7,
  CLASSICA_NOT_CONVERGED = 8, /* the fit reached max_iter; it still gives a model */
  CLASSICA_INTERNAL_ERROR = 9
};

/* The handle of a fitted model, which never changes. 0 is no model. */
typedef uint64_t classica_model;

enum { CLASSICA_FLOAT64 = 1, CLASSICA_FLOAT32 = 2 };

/* The caller's numbers. They are only read, and only during the call. */
typedef struct classica_matrix {
  const void* data;
  int64_t type;
  int64_t n_rows, n_columns;
  int64_t row_stride, column_stride; /* in elements, not bytes */
} classica_matrix;

/* What every fit takes. A part that the model has no use for must stay zero. */
typedef struct classica_training {
  uint64_t size;
  classica_matrix X;
  classica_matrix y;       /* a column of targets, or of class numbers from 0 */
  classica_matrix weights; /* a column; optional */
  int64_t n_classes;       /* 0 for a regression */
  /* For tree models, optional: each column's number of levels, or 0 if it is numeric. A
   * categorical column holds level numbers from 0. NaN is missing in either kind. */
  const int32_t* n_levels;
  uint64_t seed;  /* as an integer random_state */
  int64_t n_jobs; /* 0 is all usable cores */
  /* Optional. Called about every 50 ms on the calling thread; an answer other than 0 cancels. */
  int (*should_stop)(void* user_data);
  void* user_data;
} classica_training;

/* Options have the names and meanings of the Python parameters, and 0 stands for None. Start from
 * the defaults at the end of this file, which also set `size`. */

enum { CLASSICA_GINI_OR_SQUARED_ERROR, CLASSICA_ENTROPY, CLASSICA_POISSON_DEVIANCE };
#define CLASSICA_AUTO (-1)

typedef struct classica_forest_options {
  uint64_t size;
  int64_t n_estimators, criterion;
  int64_t max_depth, max_leaf_nodes, min_samples_split, min_samples_leaf;
  int64_t max_features; /* CLASSICA_AUTO is the square root in a classification, else all */
  int64_t max_bins, bootstrap, max_samples;
  int64_t random_cuts; /* 1 for extra trees */
  double min_impurity_decrease, ccp_alpha;
} classica_forest_options;

enum {
  CLASSICA_LOG_LOSS_OR_SQUARED_ERROR,
  CLASSICA_ABSOLUTE_ERROR,
  CLASSICA_HUBER,
  CLASSICA_QUANTILE,
  CLASSICA_TWEEDIE /* Poisson at power 1, and gamma at power 2 */
};

typedef struct classica_boosting_options {
  uint64_t size;
  int64_t n_estimators, loss, max_depth, max_leaf_nodes;
  int64_t min_samples_leaf; /* or CLASSICA_AUTO */
  int64_t max_bins, n_iter_no_change;
  double learning_rate, l2_regularization, subsample, colsample_bytree, alpha, power, tol;
} classica_boosting_options;

enum { CLASSICA_LINEAR, CLASSICA_RBF, CLASSICA_POLY, CLASSICA_SIGMOID };

typedef struct classica_svm_options {
  uint64_t size;
  int64_t kernel, degree, max_iter;
  double C;
  double gamma; /* CLASSICA_AUTO is Python's "scale" */
  double coef0, epsilon, tol, cache_size;
} classica_svm_options;

typedef struct classica_linear_svm_options {
  uint64_t size;
  int64_t squared_loss; /* CLASSICA_AUTO is 1 in a classification, else 0 */
  int64_t l1_penalty, fit_intercept, max_iter;
  double C, epsilon, tol;
} classica_linear_svm_options;

typedef struct classica_kmeans_options {
  uint64_t size;
  int64_t n_clusters, n_init, max_iter;
  double tol;
  classica_matrix init; /* optional: the first centres */
} classica_kmeans_options;

typedef struct classica_kdtree_options {
  uint64_t size;
  int64_t leaf_size;
  double p; /* of the Minkowski distance: from 1 to INFINITY */
} classica_kdtree_options;

typedef struct classica_hdbscan_options {
  uint64_t size;
  int64_t min_cluster_size, min_samples, max_cluster_size, allow_single_cluster;
  int64_t select_leaves; /* 1 for cluster_selection_method="leaf" */
  double cluster_selection_epsilon, p;
} classica_hdbscan_options;

typedef struct classica_edge {
  int64_t a, b; /* rows */
  double length;
} classica_edge;

typedef struct classica_info {
  uint64_t size;
  int64_t n_columns;
  int64_t n_classes; /* 0 unless it is a classifier */
  int64_t n_outputs; /* what `predict` writes for each row */
  int64_t n_scores;  /* what `decision_function` writes for each row */
  int64_t n_points;  /* the centres of k-means, or the rows of a KD-tree */
} classica_info;

/* Outputs belong to the caller, are written row by row, and have room for `capacity` values each.
 * Options may be NULL, for the defaults. Any number of threads may use one model at once. */
typedef struct classica_api {
  uint64_t version;

  /* Why this thread's last failed call failed. The text lasts until its next one fails. */
  const char* (*last_error)(void);
  /* Frees the model, which no other call may be using. Releasing 0 does nothing. */
  classica_status (*release)(classica_model model);
  /* Set info->size first. */
  classica_status (*describe)(classica_model model, classica_info* info);

  /* Decision trees, random forests and extra trees. In a regression y may have several columns. */
  classica_status (*fit_forest)(const classica_training* training,
                                const classica_forest_options* options, classica_model* model);
  /* With `validation`, which may be NULL, it stops early. Only its X, y and weights are read. */
  classica_status (*fit_boosting)(const classica_training* training,
                                  const classica_training* validation,
                                  const classica_boosting_options* options, classica_model* model);
  classica_status (*fit_svm)(const classica_training* training, const classica_svm_options* options,
                             classica_model* model);
  classica_status (*fit_linear_svm)(const classica_training* training,
                                    const classica_linear_svm_options* options,
                                    classica_model* model);
  classica_status (*fit_kmeans)(const classica_training* training,
                                const classica_kmeans_options* options, classica_model* model);
  classica_status (*build_kdtree)(const classica_training* training,
                                  const classica_kdtree_options* options, classica_model* model);

  /* Each row's targets, or the number of its class or cluster. */
  classica_status (*predict)(classica_model model, const classica_matrix* X, int64_t n_jobs,
                             double* out, int64_t capacity);
  /* n_classes values a row. For tree models. */
  classica_status (*predict_proba)(classica_model model, const classica_matrix* X, int64_t n_jobs,
                                   double* out, int64_t capacity);
  /* n_scores values a row. For boosting and SVMs; SVC has a score for each pair of classes. */
  classica_status (*decision_function)(classica_model model, const classica_matrix* X,
                                       int64_t n_jobs, double* out, int64_t capacity);
  /* n_points by n_columns values. */
  classica_status (*cluster_centers)(classica_model model, double* out, int64_t capacity);

  /* The k nearest rows of a KD-tree to each row of X, nearest first. */
  classica_status (*query)(classica_model model, const classica_matrix* X, int64_t k,
                           int64_t n_jobs, double* distances, int64_t* rows, int64_t capacity);
  /* Row i's neighbours lie from starts[i] to starts[i + 1]. `starts` is written even if the other
   * two are too small, so its last value is the capacity to come back with. */
  classica_status (*query_radius)(classica_model model, const classica_matrix* X, double radius,
                                  int64_t n_jobs, int64_t* starts, int64_t starts_capacity,
                                  double* distances, int64_t* rows, int64_t capacity);

  /* n_rows - 1 edges under mutual reachability, shortest first. With min_samples = 1 it is the
   * plain minimum spanning tree. */
  classica_status (*spanning_tree)(const classica_training* training,
                                   const classica_hdbscan_options* options, classica_edge* edges,
                                   int64_t capacity);
  /* Each row's cluster, or -1 for noise. The last two outputs may be NULL. */
  classica_status (*hdbscan)(const classica_training* training,
                             const classica_hdbscan_options* options, int64_t* labels,
                             double* probabilities, double* outlier_scores, int64_t capacity);
} classica_api;

/* Pass CLASSICA_API_VERSION. Only for programs that link classica::capi. */
classica_status classica_get_api(uint64_t version, const classica_api** api);

/* A matrix of doubles, or of floats, whose rows follow one another. */
static inline classica_matrix classica_doubles(const double* data, int64_t n_rows,
                                               int64_t n_columns) {
  const classica_matrix matrix = {data, CLASSICA_FLOAT64, n_rows, n_columns, n_columns, 1};
  return matrix;
}

static inline classica_matrix classica_floats(const float* data, int64_t n_rows,
                                              int64_t n_columns) {
  const classica_matrix matrix = {data, CLASSICA_FLOAT32, n_rows, n_columns, n_columns, 1};
  return matrix;
}

#ifdef __cplusplus
#define CLASSICA_ZEROED(type, name) type name = {}
#else
#define CLASSICA_ZEROED(type, name) type name = {0}
#endif

static inline classica_training classica_training_on(classica_matrix X) {
  CLASSICA_ZEROED(classica_training, training);
  training.size = sizeof training;
  training.X = X;
  return training;
}

static inline classica_forest_options classica_tree_defaults(void) {
  CLASSICA_ZEROED(classica_forest_options, options);
  options.size = sizeof options;
  options.n_estimators = 1;
  options.min_samples_split = 2;
  options.min_samples_leaf = 1;
  return options;
}

static inline classica_forest_options classica_forest_defaults(void) {
  classica_forest_options options = classica_tree_defaults();
  options.n_estimators = 100;
  options.max_features = CLASSICA_AUTO;
  options.max_bins = 256;
  options.bootstrap = 1;
  return options;
}

static inline classica_boosting_options classica_boosting_defaults(void) {
  CLASSICA_ZEROED(classica_boosting_options, options);
  options.size = sizeof options;
  options.n_estimators = 100;
  options.max_leaf_nodes = 31;
  options.min_samples_leaf = CLASSICA_AUTO;
  options.max_bins = 255;
  options.n_iter_no_change = 10;
  options.learning_rate = 0.1;
  options.l2_regularization = 3;
  options.subsample = options.colsample_bytree = 1;
  options.alpha = 0.9;
  options.power = 1.5;
  options.tol = 1e-5;
  return options;
}

static inline classica_svm_options classica_svm_defaults(void) {
  CLASSICA_ZEROED(classica_svm_options, options);
  options.size = sizeof options;
  options.kernel = CLASSICA_RBF;
  options.degree = 3;
  options.max_iter = CLASSICA_AUTO;
  options.C = 1;
  options.gamma = CLASSICA_AUTO;
  options.epsilon = 0.1;
  options.tol = 1e-3;
  options.cache_size = 200;
  return options;
}

static inline classica_linear_svm_options classica_linear_svm_defaults(void) {
  CLASSICA_ZEROED(classica_linear_svm_options, options);
  options.size = sizeof options;
  options.squared_loss = CLASSICA_AUTO;
  options.fit_intercept = 1;
  options.max_iter = 1000;
  options.C = 1;
  options.tol = 1e-6;
  return options;
}

static inline classica_kmeans_options classica_kmeans_defaults(void) {
  CLASSICA_ZEROED(classica_kmeans_options, options);
  options.size = sizeof options;
  options.n_clusters = 8;
  options.n_init = 1;
  options.max_iter = 300;
  options.tol = 1e-4;
  return options;
}

static inline classica_kdtree_options classica_kdtree_defaults(void) {
  CLASSICA_ZEROED(classica_kdtree_options, options);
  options.size = sizeof options;
  options.leaf_size = 32;
  options.p = 2;
  return options;
}

static inline classica_hdbscan_options classica_hdbscan_defaults(void) {
  CLASSICA_ZEROED(classica_hdbscan_options, options);
  options.size = sizeof options;
  options.min_cluster_size = 5;
  options.p = 2;
  return options;
}

#undef CLASSICA_ZEROED

#ifdef __cplusplus
}
#endif

#endif
