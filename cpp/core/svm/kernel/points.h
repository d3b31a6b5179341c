#pragma once

#include <span>
#include <vector>

#include "core/runtime/buffer.h"
#include "core/svm/kernel/tiles.h"
#include "core/svm/rows.h"

namespace classica::svm {

// The map from rows to points that gives every kernel one form:
//
//   K(i, j) = link(point_i . point_j + offset_i + offset_j)
struct PointMap {
  // `sparse` is the layout of the points, whatever that of the rows.
  PointMap(const Kernel& kernel, size_t columns, bool sparse);

  Kernel kernel;
  bool sparse;
  std::vector<double> center, factors;
  std::vector<int32_t> filled;  // columns in which every sparse point has an entry
  bool centers_by_offset;       // whether the offsets, and not the values, carry the centre
  double common_offset = 0;
};

// Some rows, mapped to points of type T. For a precomputed kernel it only refers to the rows.
template <class T>
class Points {
 public:
  Points(const PointMap& map, const Rows& rows, std::span<const int32_t> which);

  const PointMap& map() const { return *map_; }
  size_t size() const { return which_.size(); }
  size_t columns() const { return rows_.columns; }
  size_t mean_length() const { return values_.size() / (size() + 1) + 1; }

  const T* dense(size_t i) const { return values_.data() + i * columns(); }
  SparsePoint<T> sparse(size_t i) const {
    return {values_.data() + starts_[i], indices_.data() + starts_[i], starts_[i + 1] - starts_[i]};
  }
  T offset(size_t i) const { return offsets_[i]; }

  // Writes the precomputed kernel values of point i and n training rows, `stride` apart.
  void read_given(size_t i, const int32_t* training_rows, size_t n, T* out, size_t stride) const;
  int32_t row(size_t i) const { return which_[i]; }

  // How much the rounding of T is magnified in the kernel values of point i.
  double sensitivity(size_t i) const;

 private:
  void add_dense(size_t i);
  void add_sparse(size_t i);
  double squared_norm(size_t i) const;

  const PointMap* map_;
  Rows rows_;
  std::vector<int32_t> which_;
  Buffer<T> values_, offsets_;
  std::vector<int32_t> indices_;
  std::vector<size_t> starts_{0};
};

// The numbers below n.
std::vector<int32_t> consecutive(size_t n);

}  // namespace classica::svm
