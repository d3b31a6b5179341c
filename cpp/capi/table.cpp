// The table of functions: handles, statuses, and the checks of shapes that all models share.

#include <atomic>
#include <cstdio>
#include <tuple>

#include "capi/model.h"

namespace classica::capi {
namespace {

// A handle is a serial number, which is never used again, and so a stale one is recognised. Its
// model is in the slot that its low bits name. Looking one up writes no shared memory.
struct Slot {
  std::atomic<classica_model> handle;  // 0 while the slot is free or being filled
  std::atomic<Model*> model;           // null while it is free
};
constexpr size_t kSlots = 1 << 18;
constexpr classica_model kHandleMark = 0xC1A5ULL << 48;  // so that a small number is no handle
Slot slots[kSlots];
std::atomic<uint64_t> serial;

[[noreturn]] void refuse_handle() {
  throw Failure(CLASSICA_INVALID_HANDLE, "the handle was never issued, or has been released");
}

const Model& model_of(classica_model handle) {
  const Slot& slot = slots[handle % kSlots];
  if (handle == 0 || slot.handle != handle) refuse_handle();
  return *slot.model;
}

void release(classica_model handle) {
  if (handle == 0) return;
  Slot& slot = slots[handle % kSlots];
  if (!slot.handle.compare_exchange_strong(handle, 0)) refuse_handle();
  delete slot.model.exchange(nullptr);
}

thread_local char message[512];

classica_status fail(classica_status status, const char* text) {
  std::snprintf(message, sizeof message, "%s", text);
  return status;
}

classica_status status_of_exception() noexcept {
  try {
    throw;
  } catch (const Failure& error) {
    return fail(error.status, error.what());
  } catch (const InvalidInput& error) {
    return fail(CLASSICA_INVALID_ARGUMENT, error.what());
  } catch (const Cancelled& error) {
    return fail(CLASSICA_CANCELLED, error.what());
  } catch (const std::bad_alloc&) {
    return fail(CLASSICA_OUT_OF_MEMORY, "there is not enough memory");
  } catch (const std::length_error&) {
    return fail(CLASSICA_OUT_OF_MEMORY, "there is not enough memory");
  } catch (const std::exception& error) {
    return fail(CLASSICA_INTERNAL_ERROR, error.what());
  } catch (...) {
    return fail(CLASSICA_INTERNAL_ERROR, "an unknown exception");
  }
}

// kFunction as C calls it. The table's entry decides the types of the arguments.
template <auto kFunction, class... Arguments>
classica_status guarded(Arguments... arguments) {
  try {
    kFunction(arguments...);
    return CLASSICA_OK;
  } catch (...) {
    return status_of_exception();
  }
}

void hand_over(Owned model, classica_model* handle) {
  const bool converged = model->converged;
  *handle = issue_handle(std::move(model));
  if (converged) return;
  throw Failure(CLASSICA_NOT_CONVERGED,
                "The fit stopped short of its optimum. Raise max_iter or tol, or scale the "
                "columns. The model can be used, and must be released.");
}

template <auto kFit, class Options>
void fit(const classica_training* training, const Options* options, classica_model* handle) {
  *pointer(handle, "model") = 0;
  hand_over(kFit(training, options), handle);
}

void boost(const classica_training* training, const classica_training* validation,
           const classica_boosting_options* options, classica_model* handle) {
  *pointer(handle, "model") = 0;
  hand_over(fit_boosting(training, validation, options), handle);
}

[[noreturn]] void unsupported(const char* function) {
  throw Failure(CLASSICA_UNSUPPORTED, std::string("this kind of model has no ") + function);
}

Matrix rows_for(const Model& model, const classica_matrix* given) {
  const Matrix X(given, "X");
  if (given->n_columns != model.info.n_columns) {
    throw InvalidInput("X has " + std::to_string(given->n_columns) +
                       " columns, but the model takes " + std::to_string(model.info.n_columns));
  }
  return X;
}

// Counting the usable cores takes a system call, which a few rows don't repay.
int jobs_for(const Matrix& X, int64_t n_jobs) { return X.rows() <= kFewRows ? 1 : jobs(n_jobs); }

void describe(classica_model handle, classica_info* info) {
  sized(info, "info") = model_of(handle).info;
}

template <Output kOutput>
void predict(classica_model handle, const classica_matrix* given, int64_t n_jobs, double* out,
             int64_t capacity) {
  const Model& model = model_of(handle);
  const classica_info& info = model.info;
  const size_t width = std::array{info.n_outputs, model.has_probabilities * info.n_classes,
                                  info.n_scores}[static_cast<int>(kOutput)];
  constexpr std::array kNames{"predict", "predict_proba", "decision_function"};
  if (width == 0) unsupported(kNames[static_cast<int>(kOutput)]);
  const Matrix X = rows_for(model, given);
  output(out, capacity, X.rows() * width, "out");
  if (X.rows() > 0) model.predict(X, jobs_for(X, n_jobs), kOutput, out);
}

void cluster_centers(classica_model handle, double* out, int64_t capacity) {
  const std::span<const double> centres = model_of(handle).centres();
  std::copy(centres.begin(), centres.end(), output(out, capacity, centres.size(), "out"));
}

const Model& search_of(classica_model handle) {
  const Model& model = model_of(handle);
  if (model.info.n_outputs > 0) unsupported("query");
  return model;
}

void query(classica_model handle, const classica_matrix* given, int64_t k, int64_t n_jobs,
           double* distances, int64_t* rows, int64_t capacity) {
  const Model& model = search_of(handle);
  const Matrix X = rows_for(model, given);
  const size_t needed = X.rows() * whole(k, "k", 1, model.info.n_points);
  output(distances, capacity, needed, "distances");
  output(rows, capacity, needed, "rows");
  if (needed > 0) model.nearest(X, k, jobs_for(X, n_jobs), distances, rows);
}

void query_radius(classica_model handle, const classica_matrix* given, double radius,
                  int64_t n_jobs, int64_t* starts, int64_t starts_capacity, double* distances,
                  int64_t* rows, int64_t capacity) {
  const Model& model = search_of(handle);
  const Matrix X = rows_for(model, given);
  require(radius >= 0, "radius must be 0 or more");
  output(starts, starts_capacity, X.rows() + 1, "starts")[0] = 0;
  if (X.rows() == 0) return;
  const neighbors::Within found = model.within(X, radius, jobs_for(X, n_jobs));
  const size_t n = found.rows.size();
  std::copy(found.starts.begin(), found.starts.end(), starts);
  std::copy_n(found.distances.data(), n, output(distances, capacity, n, "distances"));
  std::copy_n(found.rows.data(), n, output(rows, capacity, n, "rows"));
}

constexpr classica_api kTable{
    .version = CLASSICA_API_VERSION,
    .last_error = []() -> const char* { return message; },
    .release = guarded<release>,
    .describe = guarded<describe>,
    .fit_forest = guarded<fit<fit_forest, classica_forest_options>>,
    .fit_boosting = guarded<boost>,
    .fit_svm = guarded<fit<fit_svm, classica_svm_options>>,
    .fit_linear_svm = guarded<fit<fit_linear_svm, classica_linear_svm_options>>,
    .fit_kmeans = guarded<fit<fit_kmeans, classica_kmeans_options>>,
    .build_kdtree = guarded<fit<build_kdtree, classica_kdtree_options>>,
    .predict = guarded<predict<Output::kPrediction>>,
    .predict_proba = guarded<predict<Output::kProbabilities>>,
    .decision_function = guarded<predict<Output::kScores>>,
    .cluster_centers = guarded<cluster_centers>,
    .query = guarded<query>,
    .query_radius = guarded<query_radius>,
    .spanning_tree = guarded<spanning_tree>,
    .hdbscan = guarded<hdbscan>,
};

}  // namespace

classica_model issue_handle(Owned model) {
  for (size_t tried = 0; tried < kSlots; ++tried) {
    const classica_model handle = kHandleMark + serial++;
    Slot& slot = slots[handle % kSlots];
    if (Model* none = nullptr; slot.model.compare_exchange_strong(none, model.get())) {
      std::ignore = model.release();
      return slot.handle = handle;
    }
  }
  throw Failure(CLASSICA_OUT_OF_MEMORY, "262,144 handles are in use. Release some.");
}

void Model::predict(const Matrix&, int, Output, double*) const { unsupported("predict"); }
std::span<const double> Model::centres() const { unsupported("cluster_centers"); }
void Model::nearest(const Matrix&, size_t, int, double*, int64_t*) const { unsupported("query"); }
neighbors::Within Model::within(const Matrix&, double, int) const { unsupported("query_radius"); }

}  // namespace classica::capi

classica_status classica_get_api(uint64_t version, const classica_api** api) {
  if (!api) return CLASSICA_INVALID_ARGUMENT;
  *api = version >= 1 && version <= CLASSICA_API_VERSION ? &classica::capi::kTable : nullptr;
  return *api ? CLASSICA_OK : CLASSICA_VERSION_MISMATCH;
}
