#pragma once

// Conversions between numpy or scipy objects and the core's views. All of them need the GIL.

#include <pybind11/numpy.h>
#include <pybind11/pybind11.h>

#include <memory>
#include <span>
#include <vector>

#include "core/data/matrix.h"
#include "core/runtime/errors.h"

namespace classica::bindings {

namespace py = pybind11;

// As an argument: a C-ordered array of T, copied only if the caller's is something else.
template <class T>
using Array = py::array_t<T, py::array::c_style | py::array::forcecast>;

template <class T>
std::span<const T> span_of(const Array<T>& array) {
  return {array.data(), static_cast<size_t>(array.size())};
}

// Hands a vector's memory to numpy, without a copy. The default shape is flat.
template <class T, class Allocator>
py::array_t<T> to_numpy(std::vector<T, Allocator>&& values, std::vector<size_t> shape = {}) {
  using Vector = std::vector<T, Allocator>;
  if (shape.empty()) shape = {values.size()};
  auto owned = std::make_unique<Vector>(std::move(values));
  const py::capsule owner(owned.get(), [](void* vector) { delete static_cast<Vector*>(vector); });
  return py::array_t<T>(shape, owned.release()->data(), owner);
}

// Calls action(float{}) or action(double{}), by the array's type.
template <class Action>
auto with_float_type(const py::array& array, const Action& action) {
  if (py::isinstance<py::array_t<float>>(array)) return action(float{});
  require(py::isinstance<py::array_t<double>>(array), "expected an array of float32 or float64");
  return action(double{});
}

// Views a 2-D array of T with any strides.
template <class T>
MatrixView<T> matrix_of(const py::array& array) {
  require(py::isinstance<py::array_t<T>>(array) && array.ndim() == 2, "expected a 2-D array");
  constexpr auto kSize = static_cast<ptrdiff_t>(sizeof(T));
  return {static_cast<const T*>(array.data()), static_cast<size_t>(array.shape(0)),
          static_cast<size_t>(array.shape(1)), array.strides(0) / kSize, array.strides(1) / kSize};
}

// Views a scipy CSR matrix that the intake or the file reader has checked, and keeps it alive.
template <class T>
class Sparse {
 public:
  explicit Sparse(const py::handle& csr)
      : values_(csr.attr("data")), indices_(csr.attr("indices")), starts_(csr.attr("indptr")) {
    const auto [rows, columns] = csr.attr("shape").cast<std::pair<size_t, size_t>>();
    view = {values_.data(), indices_.data(), starts_.data(), rows, columns};
  }

  SparseView<T> view;

 private:
  Array<T> values_;
  Array<int32_t> indices_;
  Array<int64_t> starts_;
};

// Runs action() with the GIL released. It must not touch a Python object.
template <class Action>
auto without_gil(const Action& action) {
  const py::gil_scoped_release released;
  return action();
}

}  // namespace classica::bindings
