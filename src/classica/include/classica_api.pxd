# classica's C API for Cython. classica.h documents it.

from libc.stdint cimport int32_t, int64_t, uint64_t

cdef extern from "classica.h" nogil:
    enum:
        CLASSICA_API_VERSION, CLASSICA_AUTO
        CLASSICA_OK, CLASSICA_INVALID_ARGUMENT, CLASSICA_INVALID_HANDLE, CLASSICA_UNSUPPORTED
        CLASSICA_VERSION_MISMATCH, CLASSICA_OUTPUT_TOO_SMALL, CLASSICA_OUT_OF_MEMORY
        CLASSICA_CANCELLED, CLASSICA_NOT_CONVERGED, CLASSICA_INTERNAL_ERROR
        CLASSICA_FLOAT64, CLASSICA_FLOAT32
        CLASSICA_GINI_OR_SQUARED_ERROR, CLASSICA_ENTROPY, CLASSICA_POISSON_DEVIANCE
        CLASSICA_LOG_LOSS_OR_SQUARED_ERROR, CLASSICA_ABSOLUTE_ERROR, CLASSICA_HUBER
        CLASSICA_QUANTILE, CLASSICA_TWEEDIE
        CLASSICA_LINEAR, CLASSICA_RBF, CLASSICA_POLY, CLASSICA_SIGMOID

    ctypedef int32_t classica_status
    ctypedef uint64_t classica_model

    ctypedef struct classica_matrix:
        const void* data
        int64_t type, n_rows, n_columns, row_stride, column_stride

    ctypedef struct classica_training:
        uint64_t size
        classica_matrix X, y, weights
        int64_t n_classes
        const int32_t* n_levels
        uint64_t seed
        int64_t n_jobs
        int (*should_stop)(void* user_data) noexcept
        void* user_data

    ctypedef struct classica_forest_options:
        uint64_t size
        int64_t n_estimators, criterion, max_depth, max_leaf_nodes, min_samples_split
        int64_t min_samples_leaf, max_features, max_bins, bootstrap, max_samples, random_cuts
        double min_impurity_decrease, ccp_alpha

    ctypedef struct classica_boosting_options:
        uint64_t size
        int64_t n_estimators, loss, max_depth, max_leaf_nodes, min_samples_leaf, max_bins
        int64_t n_iter_no_change
        double learning_rate, l2_regularization, subsample, colsample_bytree, alpha, power, tol

    ctypedef struct classica_svm_options:
        uint64_t size
        int64_t kernel, degree, max_iter
        double C, gamma, coef0, epsilon, tol, cache_size

    ctypedef struct classica_linear_svm_options:
        uint64_t size
        int64_t squared_loss, l1_penalty, fit_intercept, max_iter
        double C, epsilon, tol

    ctypedef struct classica_kmeans_options:
        uint64_t size
        int64_t n_clusters, n_init, max_iter
        double tol
        classica_matrix init

    ctypedef struct classica_kdtree_options:
        uint64_t size
        int64_t leaf_size
        double p

    ctypedef struct classica_hdbscan_options:
        uint64_t size
        int64_t min_cluster_size, min_samples, max_cluster_size, allow_single_cluster, select_leaves
        double cluster_selection_epsilon, p

    ctypedef struct classica_edge:
        int64_t a, b
        double length

    ctypedef struct classica_info:
        uint64_t size
        int64_t n_columns, n_classes, n_outputs, n_scores, n_points

    ctypedef struct classica_api:
        uint64_t version
        const char* (*last_error)() nogil
        classica_status (*release)(classica_model model) nogil
        classica_status (*describe)(classica_model model, classica_info* info) nogil
        classica_status (*fit_forest)(
            const classica_training* training, const classica_forest_options* options,
            classica_model* model) nogil
        classica_status (*fit_boosting)(
            const classica_training* training, const classica_training* validation,
            const classica_boosting_options* options, classica_model* model) nogil
        classica_status (*fit_svm)(
            const classica_training* training, const classica_svm_options* options,
            classica_model* model) nogil
        classica_status (*fit_linear_svm)(
            const classica_training* training, const classica_linear_svm_options* options,
            classica_model* model) nogil
        classica_status (*fit_kmeans)(
            const classica_training* training, const classica_kmeans_options* options,
            classica_model* model) nogil
        classica_status (*build_kdtree)(
            const classica_training* training, const classica_kdtree_options* options,
            classica_model* model) nogil
        classica_status (*predict)(
            classica_model model, const classica_matrix* X, int64_t n_jobs, double* out,
            int64_t capacity) nogil
        classica_status (*predict_proba)(
            classica_model model, const classica_matrix* X, int64_t n_jobs, double* out,
            int64_t capacity) nogil
        classica_status (*decision_function)(
            classica_model model, const classica_matrix* X, int64_t n_jobs, double* out,
            int64_t capacity) nogil
        classica_status (*cluster_centers)(
            classica_model model, double* out, int64_t capacity) nogil
        classica_status (*query)(
            classica_model model, const classica_matrix* X, int64_t k, int64_t n_jobs,
            double* distances, int64_t* rows, int64_t capacity) nogil
        classica_status (*query_radius)(
            classica_model model, const classica_matrix* X, double radius, int64_t n_jobs,
            int64_t* starts, int64_t starts_capacity, double* distances, int64_t* rows,
            int64_t capacity) nogil
        classica_status (*spanning_tree)(
            const classica_training* training, const classica_hdbscan_options* options,
            classica_edge* edges, int64_t capacity) nogil
        classica_status (*hdbscan)(
            const classica_training* training, const classica_hdbscan_options* options,
            int64_t* labels, double* probabilities, double* outlier_scores, int64_t capacity) nogil

    classica_matrix classica_doubles(const double* data, int64_t n_rows, int64_t n_columns)
    classica_matrix classica_floats(const float* data, int64_t n_rows, int64_t n_columns)
    classica_training classica_training_on(classica_matrix X)
    classica_forest_options classica_tree_defaults()
    classica_forest_options classica_forest_defaults()
    classica_boosting_options classica_boosting_defaults()
    classica_svm_options classica_svm_defaults()
    classica_linear_svm_options classica_linear_svm_defaults()
    classica_kmeans_options classica_kmeans_defaults()
    classica_kdtree_options classica_kdtree_defaults()
    classica_hdbscan_options classica_hdbscan_defaults()

# These two need the GIL, and raise.
cdef extern from "classica_python.h":
    classica_status classica_import(uint64_t version, const classica_api** api) except *
    classica_status classica_from_python(object estimator, classica_model* model) except *
