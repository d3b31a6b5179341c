#include "capi/arguments.h"

#include <bit>
#include <cfloat>
#include <cmath>
#include <cstdio>

#include "core/data/finite.h"

namespace classica::capi {
namespace {

template <class... Values>
std::string formatted(const char* format, Values... values) {
  std::array<char, 256> text{};
  std::snprintf(text.data(), text.size(), format, values...);
  return text.data();
}

long long printable(int64_t value) { return value; }

// Whether a dimension's stride moves at all, and stays within any machine's memory.
bool is_plausible(int64_t count, int64_t stride) {
  const double extent = std::abs(static_cast<double>(stride)) * static_cast<double>(count);
  return count <= 1 || (stride != 0 && extent < 0x1p44);
}

Context::Poll poll_of(const classica_training& given) {
  if (!given.should_stop) return {};
  return [should_stop = given.should_stop, user_data = given.user_data](int64_t) {
    if (should_stop(user_data)) throw Cancelled();
  };
}

std::vector<double> values_by_row(const classica_matrix& given, const char* name, size_t n_rows,
                                  bool has_one_column) {
  const Matrix matrix(&given, name);
  if (matrix.rows() != n_rows) refuse(name, "must have as many rows as X");
  if (has_one_column && matrix.columns() != 1) refuse(name, "must have one column");
  return matrix.values();
}

}  // namespace

void refuse(const char* name, const char* reason) {
  throw InvalidInput(formatted("%s %s", name, reason));
}

void refuse_capacity(const char* name, int64_t capacity, size_t needed) {
  throw Failure(CLASSICA_OUTPUT_TOO_SMALL, formatted("%s has room for %lld values, but needs %zu",
                                                     name, printable(capacity), needed));
}

void check_size(uint64_t size, size_t known, const char* name) {
  if (size == known) return;
  throw Failure(size > known ? CLASSICA_VERSION_MISMATCH : CLASSICA_INVALID_ARGUMENT,
                formatted("%s->size is %lld, but this classica's struct has %zu bytes. Set it to "
                          "the struct's size; if it is that, upgrade classica.",
                          name, static_cast<long long>(size), known));
}

size_t whole(int64_t value, const char* name, int64_t least, int64_t most) {
  if (value >= least && value <= most) return value;
  throw InvalidInput(formatted("%s must be from %lld to %lld; got %lld", name, printable(least),
                               printable(most), printable(value)));
}

size_t whole_or_none(int64_t value, const char* name, int64_t least, size_t none) {
  return value == 0 ? none : whole(value, name, least);
}

bool flag(int64_t value, const char* name) { return whole(value, name, 0, 1) == 1; }

double non_negative(double value, const char* name) {
  if (!(value >= 0 && value <= DBL_MAX)) refuse(name, "must be finite, and 0 or more");
  return value;
}

double positive(double value, const char* name) {
  if (!(value > 0 && value <= DBL_MAX)) refuse(name, "must be finite, and above 0");
  return value;
}

Matrix::Matrix(const classica_matrix* given, const char* name)
    : given_(*pointer(given, name)), name_(name) {
  auto& [data, type, n_rows, n_columns, row_stride, column_stride] = given_;
  if (n_rows < 0 || n_rows >= INT32_MAX || n_columns < 1 || n_columns >= INT32_MAX) {
    refuse(name, "must have from 0 to 2^31 - 2 rows, and from 1 to 2^31 - 2 columns");
  }
  if (type != CLASSICA_FLOAT64 && type != CLASSICA_FLOAT32) {
    refuse(name, "must have the type CLASSICA_FLOAT64 or CLASSICA_FLOAT32");
  }
  if (n_rows == 0) return;
  if (!data || reinterpret_cast<uintptr_t>(data) & (is_float() ? 3 : 7)) {
    refuse(name, "has data that is NULL, or not aligned for its type");
  }
  if (!is_plausible(n_rows, row_stride) || !is_plausible(n_columns, column_stride)) {
    refuse(name, "has a stride that is 0 or far too large. Strides count elements.");
  }
  if (n_rows == 1) row_stride = n_columns;
  if (n_columns == 1) column_stride = 1;
}

ColumnView Matrix::line(ptrdiff_t first, ptrdiff_t stride) const {
  return {static_cast<const char*>(given_.data) + first * (is_float() ? 4 : 8), stride, is_float()};
}

bool Matrix::is_by_row() const {
  return given_.column_stride == 1 && given_.row_stride == given_.n_columns;
}

void Matrix::refuse_value(size_t row, size_t column, double value) const {
  throw InvalidInput(
      formatted("%s has %s in row %zu, column %zu. Replace it, or drop the row.", name_,
                std::isnan(value) ? "a missing value (NaN)" : "an infinite value", row, column));
}

void Matrix::read_row(size_t i, double* out, Missing missing) const {
  const size_t n = columns();
  line(static_cast<ptrdiff_t>(i) * given_.row_stride, given_.column_stride).read(0, n, out);
  // Only the exponent of an infinity or a NaN carries into the top bit. This loop vectorises.
  constexpr uint64_t kExponentUnit = uint64_t{1} << 52, kExponent = 0x7FF * kExponentUnit;
  uint64_t carries = 0;
  for (size_t j = 0; j < n; ++j) {
    carries |= (std::bit_cast<uint64_t>(out[j]) & kExponent) + kExponentUnit;
  }
  if (carries >> 63 == 0) return;
  for (size_t j = 0; j < n; ++j) {
    if (std::isinf(out[j]) || (missing == Missing::kRefused && std::isnan(out[j]))) {
      refuse_value(i, j, out[j]);
    }
  }
}

std::vector<double> Matrix::values() const {
  std::vector<double> all(rows() * columns());
  for (size_t i = 0; i < rows(); ++i) read_row(i, &all[i * columns()]);
  return all;
}

void Matrix::check_values(const Context& context, Missing missing) const {
  if (is_by_row() || (given_.row_stride == 1 && given_.column_stride == given_.n_rows)) {
    const auto scan = [&](const auto* all) {
      return any_nonfinite(context, all, rows() * columns(), missing == Missing::kAllowed);
    };
    if (!(is_float() ? scan(static_cast<const float*>(given_.data))
                     : scan(static_cast<const double*>(given_.data)))) {
      return;
    }
  }
  Cells row(columns());
  for (size_t i = 0; i < rows(); ++i) read_row(i, row.data(), missing);
}

PointsView Matrix::points(const Context& context, const Scaling& scaling,
                          Buffer<double>& copy) const {
  const size_t d = columns();
  if (is_by_row() && scaling.scale.empty()) {
    check_values(context, Missing::kRefused);
    if (is_float()) return {static_cast<const float*>(given_.data), rows(), d};
    return {static_cast<const double*>(given_.data), rows(), d};
  }
  copy.resize(rows() * d);
  parallel_chunks(context, rows(), rows_per_task(d), [&](size_t begin, size_t end, int) {
    for (size_t i = begin; i < end; ++i) {
      read_row(i, &copy[i * d]);
      scaling.apply(&copy[i * d]);
    }
  });
  require(!any_nonfinite(context, copy.data(), copy.size(), false),
          "X has a value that is too large for float64 once it is scaled");
  return {copy.data(), rows(), d};
}

Features Matrix::features(std::span<const int32_t> n_levels) const {
  Features features;
  features.n_rows = rows();
  features.n_levels = n_levels;
  features.columns.resize(columns());
  for (ptrdiff_t j = 0; j < given_.n_columns; ++j) {
    features.columns[j] = line(j * given_.column_stride, given_.row_stride);
  }
  return features;
}

Training::Training(const classica_training* given, unsigned parts)
    : X(&sized(given, "training").X, "X"),
      context(jobs(given->n_jobs), poll_of(*given)),
      seed(given->seed) {
  const auto refuse_unless = [&](unsigned part, bool is_given, const char* name) {
    if (is_given && !(parts & part)) refuse(name, "must be left zero for this kind of model");
  };
  refuse_unless(kWeights, Matrix::is_given(given->weights), "weights");
  refuse_unless(kTargets, Matrix::is_given(given->y), "y");
  refuse_unless(kTargets, given->n_classes != 0, "n_classes");
  refuse_unless(kLevels, given->n_levels != nullptr, "n_levels");
  require(X.rows() > 0, "X has no rows");
  const auto most_codes = static_cast<int64_t>(std::max<size_t>(X.rows(), 1024));

  if (Matrix::is_given(given->weights)) {
    weights = values_by_row(given->weights, "weights", X.rows(), true);
    double total = 0;
    for (const double weight : weights) total += non_negative(weight, "each weight");
    positive(total, "the sum of the weights");
  }
  if (parts & kTargets) {
    require(Matrix::is_given(given->y), "this kind of model needs y");
    n_classes = whole(given->n_classes, "n_classes", 0, most_codes);
    y = values_by_row(given->y, "y", X.rows(), n_classes > 0 || !(parts & kSeveralTargets));
    double largest = 0;
    for (const double target : y) largest = std::max(largest, std::abs(target));
    require(largest <= 1e145 && (largest == 0 || largest >= 1e-145),
            "y is so large or so small that its squares leave float64. Rescale it.");
    labels.resize(n_classes ? y.size() : 0);
    for (size_t i = 0; i < labels.size(); ++i) {
      require(y[i] >= 0 && y[i] < static_cast<double>(n_classes) && y[i] == std::floor(y[i]),
              "y must hold class numbers from 0 to n_classes - 1");
      labels[i] = static_cast<int32_t>(y[i]);
    }
  }
  n_levels.resize(parts & kLevels ? X.columns() : 0);
  if (!given->n_levels) return;
  std::copy_n(pointer(given->n_levels, "n_levels"), X.columns(), n_levels.begin());
  const Features features = X.features(n_levels);
  for (size_t j = 0; j < X.columns(); ++j) {
    if (whole(n_levels[j], "each of n_levels", 0, std::max<int64_t>(most_codes, 1 << 20)) == 0) {
      continue;
    }
    for (size_t i = 0; i < X.rows(); ++i) {
      const double code = features.columns[j][i];
      if (std::isnan(code) || (code >= 0 && code < n_levels[j] && code == std::floor(code)))
        continue;
      throw InvalidInput(
          formatted("X has %g in row %zu of the categorical column %zu, whose level "
                    "numbers are 0 to %d. Use NaN for a missing one.",
                    code, i, j, n_levels[j] - 1));
    }
  }
}

void Training::require_two_classes() const {
  int32_t seen = -1;
  for (size_t i = 0; i < labels.size(); ++i) {
    if (weight(i) == 0) continue;
    if (seen >= 0 && labels[i] != seen) return;
    seen = labels[i];
  }
  require(n_classes == 0, "y has only one class with any weight; this model needs two or more");
}

}  // namespace classica::capi
