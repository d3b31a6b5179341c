#pragma once

#include <span>
#include <vector>

#include "core/svm/kernel/block.h"
#include "core/svm/kernel/cache.h"
#include "core/svm/problem.h"

namespace classica::svm {

// The points that SMO still works on, with their residuals (see optimality.h) kept up to date.
//
// Shrinking sets aside points that have settled at a bound. Their residuals catch up later, by the
// net change of each multiplier, however often it has moved in between.
template <class T>
class ActiveSet {
 public:
  // `residuals` match `multipliers`. Both are the caller's; the residuals are current after
  // restore.
  ActiveSet(const Context& context, const Points<T>& points, const Problem& problem,
            std::vector<double>& multipliers, std::vector<double>& residuals, size_t cache_bytes);

  size_t size() const { return members.size(); }
  bool is_whole() const { return stages_.empty(); }

  // Sets the multipliers of the members at `positions`.
  void move(std::span<const int32_t> positions, const double* multipliers);

  // Writes the kernel matrix of the members at `positions`; returns the stride of its rows.
  size_t write_matrix(std::span<const int32_t> positions, Buffer<T>& matrix);

  // Sets aside the settled members, if they are many. `positions` follow, or are dropped.
  void shrink(double largest_gain, double least_cost, std::vector<int32_t>& positions);

  // Makes every point a member again; `positions` follow.
  void restore(std::vector<int32_t>& positions);

  // Whether enough work has been done since the last restore for another to be cheap beside it.
  bool restore_is_due() const;

  // By position. The last three are padded with blocked points.
  std::vector<int32_t> members;
  Buffer<double> residuals, rises, falls;

 private:
  struct Stage {
    std::vector<int32_t> set_aside, members;
    std::vector<double> multipliers;  // of the members that stayed, at the time
  };

  KernelBlock<T>& packed_block();
  // The rows over the members of at most the cache's capacity of points.
  std::vector<T*> cached_rows(std::span<const int32_t> points);
  void load_members();
  void store_residuals();
  void set_changes(size_t position);
  void catch_up(const Stage& stage);

  const Context& context_;
  const Points<T>& points_;
  const Problem& problem_;
  std::vector<double>&multipliers_, &all_residuals_;
  KernelBlock<T> block_, small_block_;
  bool block_is_packed_ = false;
  RowCache<T> cache_;
  std::vector<Stage> stages_;
  double work_ = 0;  // in kernel values
};

}  // namespace classica::svm
