#include "core/svm/kernel/tiles.h"

#include "core/distance/tile.h"
#include "core/simd/exp.h"

namespace classica::svm {
namespace {

using simd::Batch;

// A few targets, such as one row to predict, take one vector and not a whole tile.
template <class Term, class T>
void narrow_products(const T* const* sources, PanelView<T> targets, size_t first, T factor,
                     Tile<T> tile) {
  constexpr int kRows = 8;
  for (size_t begin = 0; begin < tile.sources; begin += kRows) {
    const T* rows[kRows];
    for (size_t r = 0; r < kRows; ++r) rows[r] = sources[begin + r < tile.sources ? begin + r : 0];
    distance::tile<Term, kRows, 1>(rows, targets, first, [&](int r, const Batch<T>* sums) {
      (sums[0] * factor).store_aligned(tile.values + (begin + r) * kTileTargets<T>);
    });
  }
}

template <class T>
void dense_products(const T* const* sources, PanelView<T> targets, size_t first, bool by_difference,
                    Tile<T> tile) {
  if (by_difference) {
    for (size_t t = 0; t < tile.targets; t += Batch<T>::size) {
      narrow_products<distance::SquaredDifference, T>(sources, targets, first + t, T(-0.5),
                                                      {tile.values + t, tile.sources, 0});
    }
  } else if (tile.targets <= Batch<T>::size) {
    narrow_products<distance::Dot>(sources, targets, first, T(1), tile);
  } else {
    distance::for_each_vector<distance::Dot>(
        sources, tile.sources, targets, first, first + tile.targets,
        [=](size_t source, size_t target, Batch<T> sums) {
          sums.store_aligned(tile.values + source * kTileTargets<T> + (target - first));
        });
  }
}

template <class T>
void sparse_products(const T* table, const int32_t* slots, const SparsePoint<T>* targets,
                     Tile<T> tile) {
  using B = Batch<T>;
  constexpr size_t kVectors = kTileSources / B::size < 12 ? kTileSources / B::size : 12;
  for (size_t t = 0; t < tile.targets; ++t) {
    const SparsePoint<T> point = targets[t];
    alignas(64) T column[kTileSources];
    for (size_t first = 0; first < tile.sources; first += kVectors * B::size) {
      typename B::register_type sums[kVectors];
      for (auto& sum : sums) sum = B(T{});
      for (size_t k = 0; k < point.length; ++k) {
        const T* row = table + slots[point.indices[k]] * kTileSources + first;
        const B value(point.values[k]);
        CLASSICA_UNROLL
        for (size_t v = 0; v < kVectors; ++v) {
          sums[v] = xsimd::fma(value, B::load_aligned(row + v * B::size), B(sums[v]));
        }
      }
      CLASSICA_UNROLL
      for (size_t v = 0; v < kVectors; ++v) B(sums[v]).store_aligned(column + first + v * B::size);
    }
    for (size_t s = 0; s < tile.sources; ++s) tile.values[s * kTileTargets<T> + t] = column[s];
  }
}

template <class T>
void apply_link(KernelKind kind, int degree, const T* source_offsets, const T* target_offsets,
                Tile<T> tile) {
  using B = Batch<T>;
  const auto apply = [=](const auto& link) {
    for (size_t t = 0; t < tile.targets; t += B::size) {
      const B offsets = B::load_aligned(target_offsets + t);
      for (size_t s = 0; s < tile.sources; ++s) {
        T* place = tile.values + s * kTileTargets<T> + t;
        link(B::load_aligned(place) + (offsets + source_offsets[s])).store_aligned(place);
      }
    }
  };
  if (kind == KernelKind::kRbf) {
    apply([](B x) { return simd::power_of_two(x); });
  } else if (kind == KernelKind::kSigmoid) {
    apply([](B x) {
      const B decay = simd::decay(x, 2);
      return ((T(1) - decay) / (T(1) + decay)) | (x & B(T(-0.0)));
    });
  } else if (kind == KernelKind::kPolynomial) {
    apply([degree](B x) {
      B power(T(1));
      for (int left = degree; left > 0; left /= 2, x *= x) {
        if (left % 2) power *= x;
      }
      return power;
    });
  }
}

template <class T>
void add_rows(const T* tile, const uint8_t* sources, const T* factors, size_t n, double* sums) {
  using B = Batch<T>;
  constexpr size_t kVectors = CLASSICA_AVX512 ? 4 : 8;
  alignas(64) T totals[kTileTargets<T>];
  for (size_t first = 0; first < kTileTargets<T>; first += kVectors * B::size) {
    typename B::register_type partial[kVectors];
    for (auto& sum : partial) sum = B(T{});
    for (size_t k = 0; k < n; ++k) {
      const T* row = tile + sources[k] * kTileTargets<T> + first;
      const B factor(factors[k]);
      CLASSICA_UNROLL
      for (size_t v = 0; v < kVectors; ++v) {
        partial[v] = xsimd::fma(factor, B::load_aligned(row + v * B::size), B(partial[v]));
      }
    }
    CLASSICA_UNROLL
    for (size_t v = 0; v < kVectors; ++v) B(partial[v]).store_aligned(totals + first + v * B::size);
  }
  for (size_t t = 0; t < kTileTargets<T>; ++t) sums[t] += totals[t];
}

template <class T>
constexpr TileKernels<T> kKernels{dense_products<T>, sparse_products<T>, apply_link<T>,
                                  add_rows<T>};

}  // namespace
}  // namespace classica::svm

CLASSICA_KERNELS(classica::svm::TileKernels<float>, classica::svm::kKernels<float>)
CLASSICA_KERNELS(classica::svm::TileKernels<double>, classica::svm::kKernels<double>)
