#pragma once

#include "bindings/arrays.h"
#include "core/distance/points.h"

namespace classica::bindings {

// Views a C-ordered 2-D array of float32 or float64.
inline PointsView points_of(const py::handle& object) {
  require(py::isinstance<py::array>(object), "expected an array");
  const auto array = py::reinterpret_borrow<py::array>(object);
  require(array.ndim() == 2 && (array.flags() & py::array::c_style) != 0,
          "expected a C-ordered 2-D array");
  return with_float_type(array, [&]<class T>(T) {
    return PointsView(static_cast<const T*>(array.data()), array.shape(0), array.shape(1));
  });
}

}  // namespace classica::bindings
