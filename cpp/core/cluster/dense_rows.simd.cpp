#include "core/cluster/kmeans_rows.h"
#include "core/distance/terms.h"
#include "core/distance/widened.h"
#include "core/runtime/prefetch.h"

namespace classica::cluster {
namespace {

using distance::Doubles;
using distance::quick_square;
using distance::widened;

void residuals(PointsView points, const double* centres, const int32_t* labels, double* out) {
  const size_t d = points.columns;
  points.visit([&](const auto* values) {
    for (size_t i = 0; i < points.rows; ++i) {
      out[i] = quick_square(values + i * d, centres + labels[i] * d, d);
    }
  });
}

void transfer(PointsView points, const double* origin, const KMeansRows::Transfer* transfers,
              size_t n, double* sums, size_t stride) {
  const size_t d = points.columns, ahead = d > 64 ? 1 : 8;
  points.visit([&]<class T>(const T* values) {
    for (size_t i = 0; i < n; ++i) {
      const auto [row, from, to, weight] = transfers[i];
      const T* coming = values + transfers[i + ahead < n ? i + ahead : i].row * d;
      for (size_t j = 0; j < d; j += Doubles::size) {
        prefetch(coming + j);
        const Doubles term =
            (widened(values + row * d + j, d - j) - widened(origin + j, d - j)) * weight;
        double* gaining = sums + to * stride + j;
        (Doubles::load_aligned(gaining) + term).store_aligned(gaining);
        if (from < 0) continue;
        double* losing = sums + from * stride + j;
        (Doubles::load_aligned(losing) - term).store_aligned(losing);
      }
    }
  });
}

size_t find_changes(const int32_t* before, const int32_t* after, size_t begin, size_t end,
                    int32_t* rows) {
  using Ints = simd::Batch<int32_t>;
  size_t count = 0;
  for (; begin + 64 <= end; begin += 64) {
    uint64_t changed = 0;
    for (size_t at = begin; at < begin + 64; at += Ints::size) {
      changed |= (Ints::load_unaligned(before + at) != Ints::load_unaligned(after + at)).mask()
                 << (at - begin);
    }
    for (; changed; changed &= changed - 1) {
      rows[count++] = static_cast<int32_t>(begin + distance::lowest_bit(changed));
    }
  }
  for (; begin < end; ++begin) {
    if (before[begin] != after[begin]) rows[count++] = static_cast<int32_t>(begin);
  }
  return count;
}

}  // namespace
}  // namespace classica::cluster

CLASSICA_KERNELS(classica::cluster::CentreKernels, .residuals = classica::cluster::residuals,
                 .transfer = classica::cluster::transfer,
                 .find_changes = classica::cluster::find_changes)
