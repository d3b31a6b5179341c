#pragma once

#include <cstddef>
#include <cstdint>
#include <type_traits>

#include "core/data/matrix.h"
#include "core/runtime/errors.h"

namespace classica::svm {

// Any of the four matrix views, so that each solver is compiled once. Dense rows are contiguous.
struct Rows {
  Rows() = default;

  template <class T>
  Rows(MatrixView<T> view)
      : values(view.data),
        count(view.rows),
        columns(view.columns),
        stride(view.row_stride),
        is_float(std::is_same_v<T, float>) {
    require(view.column_stride == 1 || view.columns <= 1 || view.rows == 0,
            "the values of each row must be contiguous");
  }

  template <class T>
  Rows(SparseView<T> view)
      : values(view.values),
        indices(view.indices),
        starts(view.starts),
        count(view.rows),
        columns(view.columns),
        is_float(std::is_same_v<T, float>) {}

  bool is_sparse() const { return starts != nullptr; }

  // The mean number of stored values in a row, rounded up.
  size_t row_length() const { return is_sparse() && count ? starts[count] / count + 1 : columns; }

  // Calls action(const float*) or action(const double*) with the values.
  template <class Action>
  void visit(const Action& action) const {
    if (is_float) return action(static_cast<const float*>(values));
    action(static_cast<const double*>(values));
  }

  // Calls action(column, value) for each stored value of a row, in order.
  template <class Action>
  void for_each(size_t row, const Action& action) const {
    visit([&](const auto* all) {
      if (starts) {
        for (int64_t k = starts[row]; k < starts[row + 1]; ++k) {
          action(static_cast<size_t>(indices[k]), static_cast<double>(all[k]));
        }
        return;
      }
      const auto* first = all + static_cast<ptrdiff_t>(row) * stride;
      for (size_t j = 0, n = columns; j < n; ++j) action(j, static_cast<double>(first[j]));
    });
  }

  const void* values = nullptr;
  const int32_t* indices = nullptr;
  const int64_t* starts = nullptr;
  size_t count = 0, columns = 0;
  ptrdiff_t stride = 0;
  bool is_float = false;
};

}  // namespace classica::svm
