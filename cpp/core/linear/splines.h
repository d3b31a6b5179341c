#pragma once

// Cubic B-splines in a design. A row has four consecutive non-zero values, a run, for each spline,
// so its products are made of 4 x 4 blocks. The runs are computed anew in each pass.

#include <vector>

#include "core/linear/tile.h"
#include "core/runtime/buffer.h"

namespace classica::linear {

// The n_knots + 2 B-splines of a column. Piece i is where i knots are at most x, so the first and
// the last lie outside the knots. On it, B-spline clamp(i - 1, 0, n_knots - 2) + j has the value
// sum over d of pieces[16 i + 4 d + j] t^d, where t is x less the knot before (or the first), in
// units of the knots' range.
struct Margin {
  DenseColumn x;
  const double* knots;
  size_t n_knots;
  const double* pieces;
};

// The products of the margins' B-splines; the last margin varies fastest. If there are levels,
// each has its own copy of these columns, and a last copy is for any other code.
struct Spline {
  std::vector<Margin> margins;
  DenseColumn codes;
  size_t levels;
  const double* factor;  // multiplies each row, unless it is null

  size_t width() const;
  size_t runs() const { return size_t{1} << (2 * (margins.size() - 1)); }
};

// Run s of row r has the values at 4 (r count + s) and on, for the columns from
// starts[r count + s]. A row's starts increase.
struct Runs {
  double* values;
  int32_t* starts;
  size_t rows, count;
};

struct SplineKernels {
  // Writes run 0 of each row. x is padded to a multiple of 8.
  void (*evaluate)(const Margin& margin, const double* x, int32_t first_column, const Runs& out);
  void (*add_predictions)(const Runs& runs, const double* coefs, double* out);
  void (*add_products)(const Runs& runs, const double* vector, double* out);
  // The lower triangle of the products of the runs with each other.
  void (*add_gram)(const Runs& runs, const double* weights, double* gram, size_t stride);
  // Their products with dense columns, which precede them from column 1.
  void (*add_dense)(const Runs& runs, const DenseTile<double>& weighted, double* gram,
                    size_t stride);
  // Their products with entries, whose rows of the Gram matrix start at `gram`.
  void (*add_entries)(const Runs& runs, const double* weights, const Entries& entries, double* gram,
                      size_t stride);
};

// One thread's runs for a tile, and the splines' share of each product in a pass.
class SplineReader {
 public:
  SplineReader(const std::vector<Spline>& splines, size_t first_column);

  void read(size_t first_row, size_t rows);
  // For `count` vectors, which are `stride` apart along the columns and kTileRows along the rows.
  void add_predictions(const double* coefs, size_t stride, size_t count, double* out) const;
  void add_products(const double* vectors, size_t count, double* out, size_t stride) const;
  // Entries with null pointers are none.
  void add_gram(const double* weights, const DenseTile<double>& weighted, const Entries& entries,
                size_t first_block_column, double* gram, size_t stride) const;

 private:
  void read_spline(const Spline& spline, size_t first_row, int32_t first_column, const Runs& out);

  const SplineKernels& kernels_;
  const std::vector<Spline>& splines_;
  size_t first_column_;
  Buffer<double> values_;
  Buffer<int32_t> starts_;
  Runs runs_{};
};

}  // namespace classica::linear
