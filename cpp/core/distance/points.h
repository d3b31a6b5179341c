#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <span>

#include "core/runtime/buffer.h"
#include "core/runtime/parallel.h"

namespace classica {

// A C-ordered matrix of float or double, owned by the caller. Distances are always in double.
struct PointsView {
  const void* data = nullptr;
  bool is_float = false;
  size_t rows = 0, columns = 0;

  PointsView() = default;
  PointsView(const float* values, size_t rows, size_t columns)
      : data(values), is_float(true), rows(rows), columns(columns) {}
  PointsView(const double* values, size_t rows, size_t columns)
      : data(values), rows(rows), columns(columns) {}

  // Calls action(const float*) or action(const double*).
  template <class Action>
  auto visit(const Action& action) const {
    if (is_float) return action(static_cast<const float*>(data));
    return action(static_cast<const double*>(data));
  }

  const void* address(size_t row) const {
    return static_cast<const std::byte*>(data) + row * columns * (is_float ? 4 : 8);
  }

  void read(size_t row, double* out, size_t stride = 1) const {
    visit([&](const auto* values) {
      for (size_t j = 0; j < columns; ++j) out[j * stride] = values[row * columns + j];
    });
  }

  PointsView slice(size_t begin, size_t end) const {
    return visit([&](const auto* values) {
      return PointsView(values + begin * columns, end - begin, columns);
    });
  }
};

// How many rows make a task of about `values` numbers.
constexpr size_t rows_per_task(size_t columns, size_t values = size_t{1} << 16) {
  return round_up(ceil_div(values, columns + 4), 64);
}

// A copy of some rows, in the type that they have.
class GatheredPoints {
 public:
  GatheredPoints(const Context& context, PointsView source, std::span<const int32_t> rows) {
    const size_t d = source.columns;
    source.visit([&]<class T>(const T* values) {
      bytes_.resize(rows.size() * d * sizeof(T));
      T* copy = reinterpret_cast<T*>(bytes_.data());
      parallel_chunks(context, rows.size(), rows_per_task(d), [&](size_t begin, size_t end, int) {
        for (size_t i = begin; i < end; ++i) std::copy_n(values + rows[i] * d, d, copy + i * d);
      });
      view_ = {copy, rows.size(), d};
    });
  }
  GatheredPoints(GatheredPoints&&) = default;
  GatheredPoints& operator=(GatheredPoints&&) = default;

  PointsView view() const { return view_; }

 private:
  Buffer<std::byte> bytes_;
  PointsView view_;
};

}  // namespace classica
