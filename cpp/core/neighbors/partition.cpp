#include "core/neighbors/partition.h"

#include <numeric>

#include "core/runtime/errors.h"

namespace classica::neighbors {
namespace {

constexpr int32_t kAllEqual = -1;  // in Branch::node, while a node is being divided

// Splits ranges of the order at the mean of the column that varies most in a sample.
template <class T>
class Splitter {
 public:
  Splitter(const T* values, size_t columns, int32_t* order, int32_t* spare)
      : values_(values), columns_(columns), order_(order), spare_(spare), moments_(2 * columns) {}

  // Splits the largest of a node's branches until the node is full.
  void divide(Branch whole, size_t leaf_size, Branch* branches) {
    branches[0] = {whole.first, whole.count};
    for (size_t used = 1; used < kFanOut;) {
      const auto size = [](const Branch& branch) { return branch.node ? 0 : branch.count; };
      Branch* largest = branches;
      for (size_t i = 1; i < used; ++i) {
        largest = size(branches[i]) > size(*largest) ? branches + i : largest;
      }
      if (static_cast<size_t>(size(*largest)) <= leaf_size) return;
      const int32_t left = split(largest->first, largest->count);
      if (left == 0) {
        largest->node = kAllEqual;
        continue;
      }
      std::copy_backward(largest + 1, branches + used, branches + used + 1);
      largest[1] = {largest->first + left, largest->count - left};
      largest->count = left;
      ++used;
    }
  }

 private:
  const T* row(size_t position) const { return values_ + order_[position] * columns_; }

  // Returns the size of the left part, or 0 if all the points are equal.
  int32_t split(size_t first, size_t count) {
    const size_t n = std::min<size_t>(count, count > 4096 ? 128 : count > 256 ? 32 : 16);
    const size_t step = count / n;
    double* sums = moments_.data();
    double* squares = sums + columns_;
    std::fill(moments_.begin(), moments_.end(), 0.0);
    const T* anchor = row(first);
    for (size_t i = 1; i < n; ++i) {
      const T* sample = row(first + i * step);
      for (size_t j = 0; j < columns_; ++j) {
        const double offset = static_cast<double>(sample[j]) - anchor[j];
        sums[j] += offset;
        squares[j] += offset * offset;
      }
    }
    size_t column = 0;
    double widest = 0;
    for (size_t j = 0; j < columns_; ++j) {
      const double spread = squares[j] * n - sums[j] * sums[j];
      column = spread > widest ? j : column;
      widest = spread > widest ? spread : widest;
    }
    if (widest > 0) {
      const size_t left = move_left(first, count, column, anchor[column] + sums[column] / n);
      if (left > 0 && left < count) return left;
    }
    for (size_t i = 1; i < count; ++i) {
      const auto [a, b] = std::mismatch(anchor, anchor + columns_, row(first + i));
      if (a != anchor + columns_) return move_left(first, count, a - anchor, std::min(*a, *b));
    }
    return 0;
  }

  // A stable partition without branches.
  size_t move_left(size_t first, size_t count, size_t column, double threshold) {
    int32_t* rows = order_ + first;
    int32_t* right = spare_ + first;
    const T* values = values_ + column;
    const size_t stride = columns_;
    size_t n_right = 0;
    for (size_t i = 0; i < count; ++i) {
      const int32_t row = rows[i];
      rows[i - n_right] = right[n_right] = row;
      n_right += values[row * stride] > threshold;
    }
    std::copy_n(right, n_right, rows + count - n_right);
    return count - n_right;
  }

  const T* values_;
  size_t columns_;
  int32_t *order_, *spare_;
  std::vector<double> moments_;
};

}  // namespace

Partition partition(const Context& context, PointsView points, size_t leaf_size) {
  require(points.rows < INT32_MAX / 2, "A tree takes at most a billion points.");
  Partition result{Buffer<int32_t>(points.rows), {}};
  std::iota(result.order.begin(), result.order.end(), 0);
  Buffer<int32_t> spare(points.rows);
  std::vector<Branch> level{{0, static_cast<int32_t>(points.rows)}};
  while (!level.empty()) {
    const size_t done = result.branches.size();
    result.branches.resize(done + level.size() * kFanOut);
    const size_t chunk = ceil_div(level.size(), ceil_div(points.rows, 2048));
    parallel_chunks(context, level.size(), chunk, [&](size_t begin, size_t end, int) {
      points.visit([&](const auto* values) {
        Splitter splitter(values, points.columns, result.order.data(), spare.data());
        for (size_t i = begin; i < end; ++i) {
          splitter.divide(level[i], leaf_size, &result.branches[done + i * kFanOut]);
        }
      });
    });
    level.clear();
    for (Branch& branch : std::span(result.branches).subspan(done)) {
      const bool is_leaf =
          branch.node == kAllEqual || static_cast<size_t>(branch.count) <= leaf_size;
      branch.node = is_leaf ? 0 : result.branches.size() / kFanOut + level.size();
      if (!is_leaf) level.push_back(branch);
    }
  }
  return result;
}

}  // namespace classica::neighbors
