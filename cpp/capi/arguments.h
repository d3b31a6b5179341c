#pragma once

// Checked views of what C callers pass. Anything wrong throws.

#include <array>
#include <span>
#include <string>
#include <vector>

#include "classica.h"
#include "core/data/features.h"
#include "core/distance/points.h"
#include "core/runtime/errors.h"

namespace classica::capi {

// A failure with a status of its own. InvalidInput is CLASSICA_INVALID_ARGUMENT.
struct Failure : std::runtime_error {
  Failure(classica_status status, const std::string& message)
      : std::runtime_error(message), status(status) {}
  classica_status status;
};

[[noreturn]] void refuse(const char* name, const char* reason);
[[noreturn]] void refuse_capacity(const char* name, int64_t capacity, size_t needed);

template <class T>
T* pointer(T* given, const char* name) {
  if (!given) refuse(name, "is NULL");
  if (reinterpret_cast<uintptr_t>(given) % alignof(T)) refuse(name, "is not aligned for its type");
  return given;
}

template <class T>
T* output(T* given, int64_t capacity, size_t needed, const char* name) {
  if (capacity < 0 || static_cast<size_t>(capacity) < needed) {
    refuse_capacity(name, capacity, needed);
  }
  return needed ? pointer(given, name) : given;
}

// Version 1 has one size of each struct. A field that is appended must default for shorter ones.
void check_size(uint64_t size, size_t known, const char* name);

template <class Struct>
Struct& sized(Struct* given, const char* name) {
  check_size(pointer(given, name)->size, sizeof(Struct), name);
  return *given;
}

template <class Options>
Options options_or(const Options* given, const Options& defaults) {
  return given ? sized(given, "options") : defaults;
}

// These return the value of an option, if it is in range.
size_t whole(int64_t value, const char* name, int64_t least, int64_t most = INT32_MAX);
size_t whole_or_none(int64_t value, const char* name, int64_t least, size_t none);
bool flag(int64_t value, const char* name);
double non_negative(double value, const char* name);
double positive(double value, const char* name);

// Room for a row's numbers, on the stack unless there are many.
class Cells {
 public:
  explicit Cells(size_t n) : many_(n > kFew ? n : 0) {}
  double* data() { return many_.empty() ? few_.data() : many_.data(); }

 private:
  static constexpr size_t kFew = 1024;
  std::array<double, kFew> few_;
  Buffer<double> many_;
};

// From a row to the point (x - mean) / scale. Without a scale, the point is the row.
struct Scaling {
  std::vector<double> mean, scale;

  void apply(double* row) const {
    for (size_t j = 0; j < scale.size(); ++j) row[j] = (row[j] - mean[j]) / scale[j];
  }
};

enum class Missing { kRefused, kAllowed };

// So few rows are taken one at a time on the calling thread, which needs no set-up.
constexpr size_t kFewRows = 4;

class Matrix {
 public:
  Matrix(const classica_matrix* given, const char* name);
  static bool is_given(const classica_matrix& matrix) { return matrix.data || matrix.n_rows; }

  size_t rows() const { return given_.n_rows; }
  size_t columns() const { return given_.n_columns; }

  // These three refuse infinite values.
  void read_row(size_t i, double* out, Missing missing = Missing::kRefused) const;
  std::vector<double> values() const;
  void check_values(const Context& context, Missing missing) const;

  // The rows in C order: the caller's memory where possible, and else `copy`. Checks the values.
  PointsView points(const Context& context, const Scaling& scaling, Buffer<double>& copy) const;
  Features features(std::span<const int32_t> n_levels) const;

 private:
  ColumnView line(ptrdiff_t first, ptrdiff_t stride) const;
  bool is_float() const { return given_.type == CLASSICA_FLOAT32; }
  bool is_by_row() const;
  [[noreturn]] void refuse_value(size_t row, size_t column, double value) const;

  classica_matrix given_;
  const char* name_;
};

// A checked classica_training.
struct Training {
  enum Parts : unsigned { kWeights = 1, kTargets = 2, kSeveralTargets = 4, kLevels = 8 };

  // `parts` are those that the model takes. X's values are still to be checked.
  Training(const classica_training* given, unsigned parts);

  const double* weights_or_null() const { return weights.empty() ? nullptr : weights.data(); }
  double weight(size_t row) const { return weights.empty() ? 1 : weights[row]; }
  void require_two_classes() const;

  Matrix X;
  Context context;
  uint64_t seed;
  size_t n_classes = 0;
  std::vector<double> y, weights;
  std::vector<int32_t> labels, n_levels;
};

inline int jobs(int64_t n_jobs) {
  return static_cast<int>(std::clamp<int64_t>(n_jobs, -INT16_MAX, INT16_MAX));
}

}  // namespace classica::capi
