#include "core/distance/grid.h"

#include "core/distance/terms.h"
#include "core/distance/widened.h"

// Leaves a short loop to the vectoriser.
#ifdef _MSC_VER
#define CLASSICA_NO_UNROLL
#else
#define CLASSICA_NO_UNROLL _Pragma("GCC unroll 1")
#endif

namespace classica::distance {
namespace {

using Ints = Batch<int32_t>;
constexpr size_t kTilePoints = kTileVectors * Ints::size;

CLASSICA_INLINE int32_t round_offset(double offset, double scale) {
  double value = offset * scale + 32768.5;
  value = value > 1 ? value : 1;
  value = value < 65535 ? value : 65535;
  return static_cast<int32_t>(value) - 32768;
}

CLASSICA_INLINE Pair join(int32_t low, int32_t high, int64_t& squared) {
  squared += low * low + high * high;
  return high * 65536 + (low & 0xffff);
}

// Both functions are written in loops that the compiler turns into vectors.
int64_t round_row(PointsView points, size_t which, const double* origin, double scale, Pair* out) {
  constexpr size_t kBlock = 128;
  const size_t n = points.columns;
  return points.visit([=](const auto* values) {
    const auto* row = values + which * n;
    int64_t squared = 0;
    for (size_t j = 0; j < n; j += kBlock) {
      const size_t size = n - j < kBlock ? n - j : kBlock;
      int32_t rounded[kBlock + 1];
      for (size_t i = 0; i < size; ++i)
        rounded[i] = round_offset(row[j + i] - origin[j + i], scale);
      rounded[size] = 0;
      for (size_t i = 0; i < (size + 1) / 2; ++i) {
        out[j / 2 + i] = join(rounded[2 * i], rounded[2 * i + 1], squared);
      }
    }
    return squared;
  });
}

void round_panel(PointsView points, const int32_t* rows, const double* origin, double scale,
                 Pair* out, int64_t* squares) {
  constexpr size_t kBlock = 64, kWidth = kPanelWidth<Pair>, kLanes = Batch<double>::size;
  const size_t n = points.columns;
  alignas(64) int64_t squared[kWidth] = {};
  for (size_t first = 0; first < n; first += kBlock) {
    const size_t size = n - first < kBlock ? n - first : kBlock;
    alignas(64) double offsets[kBlock][kWidth];
    points.visit([&](const auto* values) {
      for (size_t j = 0; j < size; j += kLanes) {
        const Batch<double> centre = widened(origin + first + j, size - j);
        for (size_t i = 0; i < kWidth; i += kLanes) {
          Batch<double> square[kLanes];
          read_columns(values, n, rows + i, first + j, centre, square);
          CLASSICA_UNROLL
          for (size_t c = 0; c < kLanes; ++c) square[c].store_aligned(&offsets[j + c][i]);
        }
      }
    });
    for (size_t j = 0; j < size; j += 2, out += kWidth) {
      alignas(64) int32_t rounded[2 * kWidth];
      CLASSICA_NO_UNROLL
      for (size_t i = 0; i < kWidth; ++i) {
        rounded[i] = round_offset(offsets[j][i], scale);
        rounded[kWidth + i] = round_offset(offsets[j + 1][i], scale);
      }
      CLASSICA_NO_UNROLL
      for (size_t i = 0; i < kWidth; ++i)
        out[i] = join(rounded[i], rounded[kWidth + i], squared[i]);
    }
  }
  for (size_t i = 0; i < kWidth; ++i) squares[i] = squared[i];
}

size_t screen(const Pair* const* rows, const int32_t* row_terms, size_t n_rows,
              PanelView<Pair> points, const int32_t* point_terms, size_t begin, size_t end,
              Hit* hits) {
  Hit* next = hits;
  for_each_tile<PairDot>(
      rows, n_rows, points, begin, end, [&](size_t row, size_t point, const Ints* dots) {
        const Ints row_term(row_terms[row]);
        const auto margin = [&](int v) {
          return dots[v] - Ints::load_unaligned(point_terms + point + v * Ints::size);
        };
        Ints best = margin(0);
        for (int v = 1; v < kTileVectors; ++v) best = xsimd::max(best, margin(v));
        if (xsimd::none(best >= row_term)) [[likely]] {
          return;
        }
        alignas(64) int32_t lanes[kTilePoints];
        uint64_t passed = 0;
        for (int v = 0; v < kTileVectors; ++v) {
          dots[v].store_aligned(lanes + v * Ints::size);
          passed |= (margin(v) >= row_term).mask() << (v * Ints::size);
        }
        for (; passed; passed &= passed - 1) {
          const int lane = lowest_bit(passed);
          *next++ = {static_cast<int32_t>(row), static_cast<int32_t>(point + lane), lanes[lane]};
        }
      });
  return next - hits;
}

}  // namespace
}  // namespace classica::distance

CLASSICA_KERNELS(classica::GridKernels, .round_row = classica::distance::round_row,
                 .round_panel = classica::distance::round_panel,
                 .screen = classica::distance::screen)
