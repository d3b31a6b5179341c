#include "core/svm/kernel/active_set.h"

#include "core/simd/dispatch.h"
#include "core/svm/kernel/steps.h"

namespace classica::svm {
namespace {

// Short dense rows are quicker to compute again than to write to memory and read back.
template <class T>
bool is_worth_caching(const Points<T>& points) {
  const PointMap& map = points.map();
  return map.sparse || map.kernel.kind == KernelKind::kPrecomputed || points.mean_length() > 64;
}

}  // namespace

template <class T>
ActiveSet<T>::ActiveSet(const Context& context, const Points<T>& points, const Problem& problem,
                        std::vector<double>& multipliers, std::vector<double>& residuals,
                        size_t cache_bytes)
    : members(consecutive(points.size())),
      context_(context),
      points_(points),
      problem_(problem),
      multipliers_(multipliers),
      all_residuals_(residuals),
      block_(points),
      small_block_(points),
      cache_(points.size(), is_worth_caching(points) ? cache_bytes : 0) {
  load_members();
  cache_.reset(size());
}

template <class T>
void ActiveSet<T>::load_members() {
  const size_t padded = round_up(size(), kTileTargets<T>);
  residuals.assign(padded, 0);
  rises.assign(padded, -kBlocked);
  falls.assign(padded, kBlocked);
  for (size_t position = 0; position < size(); ++position) {
    residuals[position] = all_residuals_[members[position]];
    set_changes(position);
  }
  block_is_packed_ = false;
}

template <class T>
void ActiveSet<T>::store_residuals() {
  for (size_t position = 0; position < size(); ++position) {
    all_residuals_[members[position]] = residuals[position];
  }
}

template <class T>
void ActiveSet<T>::set_changes(size_t position) {
  const int32_t point = members[position];
  rises[position] = rise_of(multipliers_[point], problem_.upper(point), problem_.epsilon);
  falls[position] = fall_of(multipliers_[point], problem_.lower(point), problem_.epsilon);
}

template <class T>
KernelBlock<T>& ActiveSet<T>::packed_block() {
  if (!block_is_packed_) block_.set_targets(points_, members);
  block_is_packed_ = true;
  return block_;
}

template <class T>
std::vector<T*> ActiveSet<T>::cached_rows(std::span<const int32_t> points) {
  auto lease = cache_.lease(points);
  packed_block().write_rows(context_, lease.missing, lease.missing_rows.data());
  return std::move(lease.rows);
}

template <class T>
void ActiveSet<T>::move(std::span<const int32_t> positions, const double* multipliers) {
  std::vector<int32_t> moved;
  std::vector<T> factors;
  for (size_t k = 0; k < positions.size(); ++k) {
    const int32_t point = members[positions[k]];
    if (multipliers[k] == multipliers_[point]) continue;
    moved.push_back(point);
    factors.push_back(static_cast<T>(multipliers_[point] - multipliers[k]));
    multipliers_[point] = multipliers[k];
    set_changes(positions[k]);
  }
  work_ += static_cast<double>(moved.size() * size() + positions.size() * positions.size());

  // Batches of whole tiles keep the order of the sums the same for any size of cache.
  const size_t batch = cache_.capacity() / kTileSources * kTileSources;
  if (batch == 0) return packed_block().add_rows(context_, moved, factors.data(), residuals.data());
  for (size_t first = 0; first < moved.size(); first += batch) {
    const auto rows = cached_rows({&moved[first], std::min(batch, moved.size() - first)});
    block_.add_written_rows(context_, rows, &factors[first], residuals.data());
  }
}

template <class T>
size_t ActiveSet<T>::write_matrix(std::span<const int32_t> positions, Buffer<T>& matrix) {
  const size_t n = positions.size(), stride = round_up(n, kTileTargets<T>);
  matrix.resize(n * stride);
  std::vector<int32_t> points(n), missing;
  std::vector<T*> missing_rows;
  for (size_t k = 0; k < n; ++k) points[k] = members[positions[k]];
  // Most of the set will move and need its long rows. If those are not much longer, they serve
  // both.
  if (size() <= 4 * n && n <= cache_.capacity()) cached_rows(points);
  for (size_t k = 0; k < n; ++k) {
    T* row = &matrix[k * stride];
    if (const T* cached = cache_.find(points[k])) {
      for (size_t t = 0; t < n; ++t) row[t] = cached[positions[t]];
      std::fill(row + n, row + stride, T{});
    } else {
      missing.push_back(points[k]);
      missing_rows.push_back(row);
    }
  }
  if (!missing.empty()) small_block_.set_targets(points_, points);
  small_block_.write_rows(context_, missing, missing_rows.data());
  return stride;
}

template <class T>
void ActiveSet<T>::shrink(double largest_gain, double least_cost, std::vector<int32_t>& positions) {
  const size_t settled = simd::kernels<ScanKernels>().count_settled(
      residuals.data(), rises.data(), falls.data(), size(), largest_gain, least_cost);
  if (settled < size() / 5 || settled < kTileTargets<T>) return;

  Stage stage;
  std::vector<int32_t> kept, new_position(size(), -1);
  for (size_t position = 0; position < size(); ++position) {
    const double residual = residuals[position];
    if (residual + rises[position] < least_cost && residual + falls[position] > largest_gain) {
      stage.set_aside.push_back(members[position]);
      continue;
    }
    new_position[position] = static_cast<int32_t>(kept.size());
    kept.push_back(static_cast<int32_t>(position));
    stage.members.push_back(members[position]);
    stage.multipliers.push_back(multipliers_[members[position]]);
  }
  for (int32_t& position : positions) position = new_position[position];
  std::erase(positions, -1);
  store_residuals();
  members = stage.members;
  load_members();
  cache_.narrow(kept, members);
  stages_.push_back(std::move(stage));
}

template <class T>
void ActiveSet<T>::catch_up(const Stage& stage) {
  std::vector<int32_t> moved;
  std::vector<T> factors;
  for (size_t k = 0; k < stage.members.size(); ++k) {
    const double change = multipliers_[stage.members[k]] - stage.multipliers[k];
    if (change == 0) continue;
    moved.push_back(stage.members[k]);
    factors.push_back(static_cast<T>(change));
  }
  block_.set_targets(points_, stage.set_aside);
  Buffer<double> sums(block_.padded_targets(), 0.0);
  block_.add_rows(context_, moved, factors.data(), sums.data());
  for (size_t k = 0; k < stage.set_aside.size(); ++k) all_residuals_[stage.set_aside[k]] -= sums[k];
}

template <class T>
void ActiveSet<T>::restore(std::vector<int32_t>& positions) {
  store_residuals();
  if (is_whole()) return;
  for (const Stage& stage : stages_) catch_up(stage);
  stages_.clear();
  work_ = 0;
  for (int32_t& position : positions) position = members[position];
  members = consecutive(points_.size());
  load_members();
  cache_.reset(size());
}

template <class T>
bool ActiveSet<T>::restore_is_due() const {
  double cost = 0;
  for (const Stage& stage : stages_) {
    cost += static_cast<double>(stage.set_aside.size() * stage.members.size());
  }
  return !is_whole() && work_ > 10 * cost;
}

template class ActiveSet<float>;
template class ActiveSet<double>;

}  // namespace classica::svm
