#pragma once

// One sweep over a design's rows, which fuses X b, a rule for each row, X'v and X'WX.

#include <functional>

#include "core/linear/design.h"
#include "core/runtime/context.h"

namespace classica::linear {

// Some consecutive rows. Array k of each kind starts at k * kTileRows.
struct Rows {
  size_t first, count;
  double* predictors;  // given: X b for each b
  double* vectors;     // each v: ones, until the rule fills it
  double* weights;     // each W, likewise
  double* totals;      // to add to
};

// What stands in for each value x of the design.
enum class Transform { kNone, kSquare, kAbsolute, kIsNonZero };
constexpr const char* kTransformNames[] = {"value", "square", "absolute", "nonzero"};

struct Plan {
  const double* coefs = nullptr;  // n_predictors x width
  size_t n_predictors = 0, n_vectors = 0, n_grams = 0, n_totals = 0;
  bool unit_weights = false;
  // Multiply in float32, over a tile at a time. Only for Gram matrices of dense columns.
  bool float32_products = false;
  Transform transform = Transform::kNone;
  // If given, rows where it is zero add nothing, and may be skipped.
  const double* presence = nullptr;
  // Called from many threads.
  std::function<void(const Rows&)> rule;
};

struct Sums {
  Buffer<double> totals;
  Buffer<double> products;  // n_vectors x width
  Buffer<double> grams;     // n_grams x width x width
};

Sums run_pass(const Context& context, const Design& design, const Plan& plan);

// X b for each of `count` vectors b, as rows x count.
Buffer<double> predict(const Context& context, const Design& design, const double* coefs,
                       size_t count);

// X'Wv for each of `count` vectors v and, if asked, X'WX. Null weights are ones.
Sums cross_products(const Context& context, const Design& design, const double* weights,
                    const double* vectors, size_t count, bool with_gram, bool float32_products);

// Each column's weighted sum of transformed values.
Sums column_sums(const Context& context, const Design& design, const double* weights,
                 Transform transform);

}  // namespace classica::linear
