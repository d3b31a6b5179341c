#pragma once

// Points packed for the blocked distance kernel in tile.h. The layout is the same at every level.
//
// A panel holds one cache line of points, column after column, so that one aligned load reads the
// same coordinate of neighbouring points. Zero points pad the count to a multiple of kPanelGroup.

#include <algorithm>
#include <cstddef>

#include "core/runtime/buffer.h"
#include "core/runtime/parallel.h"

namespace classica {

template <class T>
constexpr size_t kPanelWidth = 64 / sizeof(T);

// The points in the widest tile. Pad each per-point array that an epilogue touches to a multiple.
template <class T>
constexpr size_t kPanelGroup = 4 * kPanelWidth<T>;

template <class T>
struct PanelView {
  const T* data = nullptr;
  size_t columns = 0;
};

template <class T>
class Panels {
 public:
  Panels() = default;

  // Leaves the points unset, and the padding zero.
  Panels(size_t points, size_t columns)
      : points_(points), columns_(columns), values_(padded_points() * columns) {
    std::fill(values_.begin() + points / kPanelWidth<T> * kPanelWidth<T> * columns, values_.end(),
              T{});
  }

  // Packs value_of(point, column), which may gather, shift, scale or convert.
  template <class ValueOf>
  Panels(const Context& context, size_t points, size_t columns, const ValueOf& value_of)
      : Panels(points, columns) {
    const size_t chunk = round_up(ceil_div(size_t{1} << 16, columns + 1), kPanelWidth<T>);
    parallel_chunks(context, points, chunk, [&](size_t begin, size_t end, int) {
      for (size_t point = begin; point < end; ++point) {
        T* first = &at(point, 0);
        for (size_t j = 0; j < columns; ++j) {
          first[j * kPanelWidth<T>] = static_cast<T>(value_of(point, j));
        }
      }
    });
  }

  size_t points() const { return points_; }
  size_t padded_points() const { return round_up(points_, kPanelGroup<T>); }
  size_t columns() const { return columns_; }
  PanelView<T> view() const { return {values_.data(), columns_}; }

  T& at(size_t point, size_t column) { return values_.data()[offset(point, column)]; }
  T at(size_t point, size_t column) const { return values_[offset(point, column)]; }

 private:
  size_t offset(size_t point, size_t column) const {
    return (point / kPanelWidth<T> * columns_ + column) * kPanelWidth<T> + point % kPanelWidth<T>;
  }

  size_t points_ = 0, columns_ = 0;
  Buffer<T> values_;
};

}  // namespace classica
