#include "core/svm/kernel/block.h"

#include <array>
#include <cstring>

#include "core/simd/dispatch.h"

namespace classica::svm {
namespace {

// Beyond this squared distance from the centre, expanding a square would cost float64 six digits.
constexpr double kFar = 1e6;
constexpr size_t kProductsPerTask = size_t{1} << 21;

constexpr auto kAllSources = [] {
  std::array<uint8_t, kTileSources> sources{};
  for (size_t s = 0; s < kTileSources; ++s) sources[s] = static_cast<uint8_t>(s);
  return sources;
}();

}  // namespace

template <class T>
KernelBlock<T>::KernelBlock(const Points<T>& sources)
    : kernels_(simd::kernels<TileKernels<T>>()), sources_(sources) {
  if (sources.map().sparse) {
    slots_.resize(sources.columns());
  } else if (sources.map().kernel.kind == KernelKind::kRbf) {
    for (size_t i = 0; i < sources.size(); ++i) by_difference_ |= sources.offset(i) < -kFar;
  }
}

template <class T>
void KernelBlock<T>::set_targets(const Points<T>& targets, std::span<const int32_t> which) {
  targets_ = &targets;
  which_.assign(which.begin(), which.end());
  offsets_.assign(padded_targets(), T{});
  if (targets.map().kernel.kind == KernelKind::kPrecomputed) return;
  for (size_t t = 0; t < which.size() && !by_difference_; ++t) {
    offsets_[t] = targets.offset(which[t]);
  }
  if (targets.map().sparse) {
    sparse_targets_.resize(which.size());
    for (size_t t = 0; t < which.size(); ++t) sparse_targets_[t] = targets.sparse(which[t]);
    return;
  }
  const size_t columns = targets.columns();
  if (panels_.padded_points() < padded_targets()) panels_ = Panels<T>(which.size(), columns);
  // Whole panels are written in order; the last point also fills the padding.
  constexpr size_t kPanel = kPanelWidth<T>;
  for (size_t first = 0; first < which.size(); first += kPanel) {
    const T* points[kPanel];
    for (size_t k = 0; k < kPanel; ++k) {
      points[k] = targets.dense(which[std::min(first + k, which.size() - 1)]);
    }
    T* panel = &panels_.at(first, 0);
    for (size_t j = 0; j < columns; ++j) {
      for (size_t k = 0; k < kPanel; ++k) panel[j * kPanel + k] = points[k][j];
    }
  }
}

template <class T>
void KernelBlock<T>::scatter(std::span<const int32_t> sources) {
  for (const int32_t column : scattered_columns_) slots_[column] = 0;
  scattered_columns_.clear();
  for (const int32_t source : sources) {
    const SparsePoint<T> point = sources_.sparse(source);
    for (size_t k = 0; k < point.length; ++k) {
      if (slots_[point.indices[k]] != 0) continue;
      scattered_columns_.push_back(point.indices[k]);
      slots_[point.indices[k]] = static_cast<int32_t>(scattered_columns_.size());
    }
  }
  table_.resize((scattered_columns_.size() + 1) * kTileSources);
  std::fill(table_.begin(), table_.end(), T{});
  for (size_t s = 0; s < sources.size(); ++s) {
    const SparsePoint<T> point = sources_.sparse(sources[s]);
    for (size_t k = 0; k < point.length; ++k) {
      table_[slots_[point.indices[k]] * kTileSources + s] = point.values[k];
    }
  }
}

template <class T>
void KernelBlock<T>::fill_given(const int32_t* sources, size_t first_target, Tile<T> tile) const {
  const int32_t* targets = &which_[first_target];
  int32_t rows[std::max(kWidth, kTileSources)];
  if (targets_ == &sources_) {
    // The training matrix is symmetric, so a fit may read it along the sources' rows.
    for (size_t t = 0; t < tile.targets; ++t) rows[t] = sources_.row(targets[t]);
    for (size_t s = 0; s < tile.sources; ++s) {
      sources_.read_given(sources[s], rows, tile.targets, tile.values + s * kWidth, 1);
    }
    return;
  }
  for (size_t s = 0; s < tile.sources; ++s) rows[s] = sources_.row(sources[s]);
  for (size_t t = 0; t < tile.targets; ++t) {
    targets_->read_given(targets[t], rows, tile.sources, tile.values + t, kWidth);
  }
}

template <class T>
void KernelBlock<T>::fill(const int32_t* sources, size_t first_target, Tile<T> tile) const {
  const Kernel& kernel = sources_.map().kernel;
  if (kernel.kind == KernelKind::kPrecomputed) return fill_given(sources, first_target, tile);
  if (sources_.map().sparse) {
    kernels_.sparse_products(table_.data(), slots_.data(), &sparse_targets_[first_target], tile);
  } else {
    const T* points[kTileSources];
    for (size_t s = 0; s < tile.sources; ++s) points[s] = sources_.dense(sources[s]);
    kernels_.dense_products(points, panels_.view(), first_target, by_difference_, tile);
  }
  T offsets[kTileSources] = {};
  for (size_t s = 0; s < tile.sources && !by_difference_; ++s) {
    offsets[s] = sources_.offset(sources[s]);
  }
  kernels_.apply_link(kernel.kind, kernel.degree, offsets, &offsets_[first_target], tile);
}

template <class T>
void KernelBlock<T>::sweep(const Context& context, std::span<const int32_t> sources,
                           Consumer consumer, const void* use) {
  // A pass takes the sources that one table, or the L2 cache, holds.
  const bool sparse = sources_.map().sparse;
  const size_t length = sources_.mean_length() + 16;
  const size_t pass = sparse ? kTileSources : round_up((1 << 16) / length + 1, kTileSources);
  for (size_t first = 0; first < sources.size(); first += pass) {
    const size_t last = std::min(first + pass, sources.size());
    if (sparse) scatter(sources.subspan(first, last - first));
    const size_t chunk = round_up(kProductsPerTask / ((last - first) * length) + 1, kWidth);
    parallel_chunks(context, which_.size(), chunk, [&](size_t begin, size_t end, int) {
      alignas(64) T values[kTileSources * kWidth];
      for (size_t target = begin; target < end; target += kWidth) {
        if (end - target < kWidth) std::memset(values, 0, sizeof values);
        for (size_t source = first; source < last; source += kTileSources) {
          const Tile<T> tile{values, std::min(kTileSources, last - source),
                             std::min(kWidth, end - target)};
          fill(&sources[source], target, tile);
          consumer(use, source, target, tile);
        }
      }
    });
  }
}

template <class T>
void KernelBlock<T>::write_rows(const Context& context, std::span<const int32_t> sources,
                                T* const* rows) {
  for_each_tile(context, sources, [=](size_t source, size_t target, Tile<T> tile) {
    for (size_t s = 0; s < tile.sources; ++s) {
      std::memcpy(rows[source + s] + target, tile.values + s * kWidth, kWidth * sizeof(T));
    }
  });
}

template <class T>
void KernelBlock<T>::add_rows(const Context& context, std::span<const int32_t> sources,
                              const T* factors, double* sums) {
  for_each_tile(context, sources, [&](size_t source, size_t target, Tile<T> tile) {
    kernels_.add_rows(tile.values, kAllSources.data(), factors + source, tile.sources,
                      sums + target);
  });
}

template <class T>
void KernelBlock<T>::add_written_rows(const Context& context, std::span<T* const> rows,
                                      const T* factors, double* sums) const {
  parallel_chunks(context, padded_targets(), 16 * kWidth, [&](size_t begin, size_t end, int) {
    alignas(64) T values[kTileSources * kWidth];
    for (size_t source = 0; source < rows.size(); source += kTileSources) {
      const size_t n = std::min(kTileSources, rows.size() - source);
      for (size_t target = begin; target < end; target += kWidth) {
        for (size_t s = 0; s < n; ++s) {
          std::memcpy(values + s * kWidth, rows[source + s] + target, kWidth * sizeof(T));
        }
        kernels_.add_rows(values, kAllSources.data(), factors + source, n, sums + target);
      }
    }
  });
}

template class KernelBlock<float>;
template class KernelBlock<double>;

}  // namespace classica::svm
