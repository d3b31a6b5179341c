#pragma once

// A tile is a few rows of a design, copied to where the kernels work fastest. The dense columns
// are shifted and cut into panels one cache line wide; the others become lists of entries.

#include <cstddef>
#include <cstdint>

namespace classica::linear {

// The most rows in a tile, and the distance between a tile's per-row arrays.
constexpr size_t kTileRows = 256;

// The columns in a panel of T.
template <class T>
constexpr size_t kPanel = 64 / sizeof(T);

// A column of float32 or float64, owned by the caller. The stride counts elements.
struct DenseColumn {
  const void* data;
  ptrdiff_t stride;
  bool is_float32;
};

struct DenseColumns {
  const DenseColumn* columns;
  const double* shift;  // subtracted from each column; padded with zeros to whole panels
  size_t count;
  bool row_major;  // they are one array, whose rows are contiguous
};

// Value (r, j) is at data[j / kPanel * panel_stride + r * kPanel + j % kPanel]. Padding is finite,
// and zero beside the last column.
template <class T>
struct DenseTile {
  T* data;
  size_t rows, columns, panel_stride;
};

// Row r has the entries from starts[r] to starts[r + 1], in increasing order of index.
struct Entries {
  const int64_t* starts;
  const int32_t* indices;
  const double* values;
};

// Memory that the next tile will read. Kernels fetch it a line at a time, while they compute.
struct Upcoming {
  const char* at = nullptr;
  const char* end = nullptr;
};

// Outputs are padded to whole panels, in rows and in columns.
template <class T>
struct TileKernels {
  void (*load)(const DenseColumns& source, size_t first_row, const DenseTile<T>& tile);
  // out(r, j) = weights[r] * tile(r, j)
  void (*weigh)(const DenseTile<T>& tile, const double* weights, T* out);
  // gram[i * stride + j] += sum over r of tile(r, i) * weighted(r, j), at least for each j <= i
  void (*add_gram)(const DenseTile<T>& tile, const T* weighted, double* gram, size_t stride,
                   Upcoming& upcoming);
  // out[k * stride + j] += sum over r of vectors[k * kTileRows + r] * tile(r, j), for k < count
  void (*add_products)(const DenseTile<T>& tile, const T* vectors, size_t count, double* out,
                       size_t stride, Upcoming& upcoming);
};

struct RowKernels {
  // out[k * kTileRows + r] += sum over j of tile(r, j) * coefs[k * stride + j], for k < count
  void (*add_predictions)(const DenseTile<double>& tile, const double* coefs, size_t stride,
                          size_t count, double* out, Upcoming& upcoming);
  // gram[index * stride + j] += value * weighted(r, j), for each entry of each row r
  void (*add_crossed)(const DenseTile<double>& weighted, const Entries& entries, double* gram,
                      size_t stride);
  double (*sum)(const double* values, size_t n);
};

// Where row i of a packed lower triangle starts.
constexpr size_t triangle(size_t i) { return i * (i + 1) / 2; }

// For a tile whose value (r, j) is at tile[j * stride + r], with zeros for 7 more rows and columns.
struct ColumnKernels {
  void (*load)(const DenseColumns& source, size_t first_row, size_t rows, double* tile,
               size_t stride);
  // Adds the product of columns i and j <= i, in 8 parts, from lanes[8 * (triangle(i) + j)] on.
  // It may write for 3 more columns.
  void (*add_dots)(const double* tile, size_t rows, size_t columns, size_t stride, double* lanes,
                   Upcoming upcoming);
};

}  // namespace classica::linear
