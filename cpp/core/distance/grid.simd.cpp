#include "core/distance/grid.h"

#include "core/distance/terms.h"

namespace classica::distance {
namespace {

using Ints = Batch<int32_t>;
constexpr size_t kTilePoints = kTileVectors * Ints::size;

// Each lane holds two 16-bit coordinates, and gains the sum of their two products.
struct PairDot {
  static CLASSICA_INLINE Ints add(Ints sum, Ints row, Ints points) {
#if CLASSICA_AVX512 && defined(__GNUC__)
    // GCC copies the sum around each use of the intrinsic.
    __m512i result = sum;
    asm("vpdpwssd %2, %1, %0" : "+v"(result) : "v"(__m512i(row)), "v"(__m512i(points)));
    return result;
#elif CLASSICA_AVX512
    return _mm512_dpwssd_epi32(sum, row, points);
#elif CLASSICA_AVX2
    return sum + Ints(_mm256_madd_epi16(row, points));
#elif XSIMD_WITH_SSE2
    return sum + Ints(_mm_madd_epi16(row, points));
#else
    return sum + (row >> 16) * (points >> 16) + ((row << 16) >> 16) * ((points << 16) >> 16);
#endif
  }
};

template <class T>
int64_t round_row(const T* row, const double* origin, double scale, size_t n, Pair* out) {
  constexpr size_t kBlock = 128;
  int64_t squared = 0;
  const auto round = [&](size_t j) {
    double value = (row[j] - origin[j]) * scale + 32768.5;
    value = value > 1 ? value : 1;
    value = value < 65535 ? value : 65535;
    return static_cast<int32_t>(value) - 32768;
  };
  const auto join = [&](int32_t low, int32_t high) {
    squared += low * low + high * high;
    return high * 65536 + (low & 0xffff);
  };
  size_t j = 0;
  while (n - j >= 16) {  // in loops that the compiler turns into vectors
    const size_t size = n - j < kBlock ? (n - j) / 16 * 16 : kBlock;
    int32_t rounded[kBlock];
    for (size_t i = 0; i < size; ++i) rounded[i] = round(j + i);
    for (size_t i = 0; i < size / 2; ++i) out[j / 2 + i] = join(rounded[2 * i], rounded[2 * i + 1]);
    j += size;
  }
  for (; j < n; j += 2) out[j / 2] = join(round(j), j + 1 < n ? round(j + 1) : 0);
  return squared;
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

void nearest_two(const Pair* const* rows, const int32_t* row_half_norms, size_t n_rows,
                 PanelView<Pair> points, const int32_t* half_norms, size_t begin, size_t end,
                 int32_t* nearest, float* first, float* second) {
  for (size_t point = begin; point < end; point += kTilePoints) {
    Ints::register_type best[kTileVectors], next[kTileVectors], label[kTileVectors];
    for (int v = 0; v < kTileVectors; ++v) best[v] = next[v] = label[v] = Ints(Grid::kNever);
    for_each_tile<PairDot>(
        rows, n_rows, points, point, point + 1, [&](size_t row, size_t, const Ints* dots) {
          const Ints half_norm(row_half_norms[row]), index(static_cast<int32_t>(row));
          CLASSICA_UNROLL
          for (int v = 0; v < kTileVectors; ++v) {
            const Ints score = half_norm - dots[v], old = best[v];
            next[v] = xsimd::min(Ints(next[v]), xsimd::max(old, score));
            label[v] = xsimd::select(score < old, index, Ints(label[v]));
            best[v] = xsimd::min(old, score);
          }
        });
    for (int v = 0; v < kTileVectors; ++v) {
      const size_t at = point + v * Ints::size;
      const Ints own = xsimd::min(Ints::load_unaligned(half_norms + at), Ints(Grid::kNever / 2));
      const auto length = [](Ints half_square) {
        return xsimd::sqrt(2.0F * xsimd::to_float(xsimd::max(half_square, Ints(0))));
      };
      Ints(label[v]).store_unaligned(nearest + at - begin);
      length(own + Ints(best[v]) + 1).store_unaligned(first + at - begin);
      length(own + Ints(next[v])).store_unaligned(second + at - begin);
    }
  }
}

}  // namespace
}  // namespace classica::distance

CLASSICA_KERNELS(classica::GridKernels, .round_floats = classica::distance::round_row<float>,
                 .round_doubles = classica::distance::round_row<double>,
                 .screen = classica::distance::screen,
                 .nearest_two = classica::distance::nearest_two)
