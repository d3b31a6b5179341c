#include "core/linear/splines.h"

#include "core/simd/dispatch.h"

namespace classica::linear {
namespace {

template <class T>
void copy_rows(const DenseColumn& column, size_t first_row, size_t rows, double* out) {
  const ptrdiff_t stride = column.stride;
  const T* in = static_cast<const T*>(column.data) + static_cast<ptrdiff_t>(first_row) * stride;
  for (size_t r = 0; r < rows; ++r) out[r] = in[static_cast<ptrdiff_t>(r) * stride];
  for (size_t r = rows; r % 8 != 0; ++r) out[r] = 0;
}

void load(const DenseColumn& column, size_t first_row, size_t rows, double* out) {
  (column.is_float32 ? copy_rows<float> : copy_rows<double>)(column, first_row, rows, out);
}

// Turns each row's first `count` runs into 4 * count: their products with each value of `outer`.
void multiply(const Runs& outer, int32_t inner_width, size_t count, const Runs& runs) {
  for (size_t r = 0; r < runs.rows; ++r) {
    double* values = runs.values + 4 * r * runs.count;
    int32_t* starts = runs.starts + r * runs.count;
    for (size_t i = 4; i-- > 0;) {
      const double factor = outer.values[4 * r + i];
      const int32_t shift = (outer.starts[r] + static_cast<int32_t>(i)) * inner_width;
      for (size_t j = 0; j < 4 * count; ++j) values[4 * count * i + j] = factor * values[j];
      for (size_t s = 0; s < count; ++s) starts[count * i + s] = starts[s] + shift;
    }
  }
}

}  // namespace

size_t Spline::width() const {
  size_t product = levels + 1;
  for (const Margin& margin : margins) product *= margin.n_knots + 2;
  return product;
}

SplineReader::SplineReader(const std::vector<Spline>& splines, size_t first_column)
    : kernels_(simd::kernels<SplineKernels>()), splines_(splines), first_column_(first_column) {
  for (const Spline& spline : splines) runs_.count += spline.runs();
}

void SplineReader::read(size_t first_row, size_t rows) {
  const size_t count = runs_.count;
  runs_ = {room_for(values_, 4 * rows * count), room_for(starts_, rows * count), rows, count};
  size_t run = 0, column = first_column_;
  for (const Spline& spline : splines_) {
    read_spline(spline, first_row, static_cast<int32_t>(column),
                {runs_.values + 4 * run, runs_.starts + run, rows, count});
    run += spline.runs();
    column += spline.width();
  }
}

void SplineReader::read_spline(const Spline& spline, size_t first_row, int32_t first_column,
                               const Runs& out) {
  double x[kTileRows], outer_values[4 * kTileRows];
  int32_t outer_starts[kTileRows], width = 1;
  const Runs outer{outer_values, outer_starts, out.rows, 1};
  size_t count = 0;
  for (auto margin = spline.margins.rbegin(); margin != spline.margins.rend(); ++margin) {
    load(margin->x, first_row, out.rows, x);
    kernels_.evaluate(*margin, x, count == 0 ? first_column : 0, count == 0 ? out : outer);
    if (count > 0) multiply(outer, width, count, out);
    count = count == 0 ? 1 : 4 * count;
    width *= static_cast<int32_t>(margin->n_knots + 2);
  }
  if (spline.levels > 0) {
    load(spline.codes, first_row, out.rows, x);
    const auto levels = static_cast<double>(spline.levels);
    for (size_t r = 0; r < out.rows; ++r) {
      const auto level = static_cast<int32_t>(x[r] >= 0 && x[r] < levels ? x[r] : levels);
      for (size_t s = 0; s < count; ++s) out.starts[r * out.count + s] += level * width;
    }
  }
  for (size_t r = 0; r < out.rows && spline.factor; ++r) {
    const double factor = spline.factor[first_row + r];
    for (size_t j = 0; j < 4 * count; ++j) out.values[4 * r * out.count + j] *= factor;
  }
}

void SplineReader::add_predictions(const double* coefs, size_t stride, size_t count,
                                   double* out) const {
  for (size_t k = 0; k < count && runs_.count > 0; ++k) {
    kernels_.add_predictions(runs_, coefs + k * stride, out + k * kTileRows);
  }
}

void SplineReader::add_products(const double* vectors, size_t count, double* out,
                                size_t stride) const {
  for (size_t k = 0; k < count && runs_.count > 0; ++k) {
    kernels_.add_products(runs_, vectors + k * kTileRows, out + k * stride);
  }
}

void SplineReader::add_gram(const double* weights, const DenseTile<double>& weighted,
                            const Entries& entries, size_t first_block_column, double* gram,
                            size_t stride) const {
  if (runs_.count == 0) return;
  kernels_.add_gram(runs_, weights, gram, stride);
  kernels_.add_dense(runs_, weighted, gram, stride);
  if (entries.starts) {
    kernels_.add_entries(runs_, weights, entries, gram + first_block_column * stride, stride);
  }
}

}  // namespace classica::linear
