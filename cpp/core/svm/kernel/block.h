#pragma once

#include <span>
#include <vector>

#include "core/runtime/parallel.h"
#include "core/svm/kernel/points.h"

namespace classica::svm {

// Kernel values between any source points and a chosen list of target points, a tile at a time.
// A value's bits don't depend on the tile that it falls in.
template <class T>
class KernelBlock {
 public:
  static constexpr size_t kWidth = kTileTargets<T>;

  explicit KernelBlock(const Points<T>& sources);

  void set_targets(const Points<T>& targets, std::span<const int32_t> which);
  size_t padded_targets() const { return round_up(which_.size(), kWidth); }

  // Calls use(first source, first target, tile) for every tile, from several threads. Each target
  // meets the sources in order, and on one thread at a time. A tile's padding is finite.
  template <class Use>
  void for_each_tile(const Context& context, std::span<const int32_t> sources, const Use& use) {
    const Consumer consumer = [](const void* erased, size_t source, size_t target, Tile<T> tile) {
      (*static_cast<const Use*>(erased))(source, target, tile);
    };
    sweep(context, sources, consumer, &use);
  }

  // Writes the values of source k to rows[k], which has room for padded_targets().
  void write_rows(const Context& context, std::span<const int32_t> sources, T* const* rows);

  // sums[t] += sum over k of factors[k] * K(sources[k], t), for t below padded_targets().
  void add_rows(const Context& context, std::span<const int32_t> sources, const T* factors,
                double* sums);

  // The same sums, to the bit, from rows that write_rows has written.
  void add_written_rows(const Context& context, std::span<T* const> rows, const T* factors,
                        double* sums) const;

 private:
  using Consumer = void (*)(const void* use, size_t source, size_t target, Tile<T> tile);

  void sweep(const Context& context, std::span<const int32_t> sources, Consumer consumer,
             const void* use);
  void scatter(std::span<const int32_t> sources);
  void fill_given(const int32_t* sources, size_t first_target, Tile<T> tile) const;
  void fill(const int32_t* sources, size_t first_target, Tile<T> tile) const;

  const TileKernels<T>& kernels_;
  const Points<T>& sources_;
  const Points<T>* targets_ = nullptr;
  std::vector<int32_t> which_;
  Buffer<T> offsets_;
  bool by_difference_ = false;
  Panels<T> panels_;

  // Sparse points: the targets, and the scattered sources. Row 0 of the table stays zero.
  std::vector<SparsePoint<T>> sparse_targets_;
  std::vector<int32_t> slots_, scattered_columns_;
  Buffer<T> table_;
};

}  // namespace classica::svm
