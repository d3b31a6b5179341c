#include "bindings/rows.h"

#include <cmath>

namespace classica::bindings {

RowReader::RowReader(const py::list& labels, const py::list& codings) {
  require(labels.size() == codings.size(), "expected one coding for each label");
  for (size_t j = 0; j < labels.size(); ++j) {
    labels_.emplace_back(labels[j]);
    codings_.emplace_back(codings[j]);
    all_numbers_ &= codings_[j].is_none();
  }
}

bool RowReader::read_cell(size_t j, PyObject* cell, double& value) const {
  PyObject* coding = codings_[j].ptr();
  value = NAN;
  if (cell == Py_None) return true;
  if (PyFloat_Check(cell)) {
    value = PyFloat_AS_DOUBLE(cell);
    if (std::isnan(value) || coding == Py_None) return !std::isinf(value);
  } else if (!PyLong_CheckExact(cell) && !PyBool_Check(cell) && !PyUnicode_CheckExact(cell)) {
    return false;
  }
  if (PyDict_Check(coding)) {
    cell = PyDict_GetItem(coding, cell);
  } else if (coding != Py_None) {
    return false;
  }
  if (!cell || !PyLong_Check(cell)) return false;
  int overflow = 0;
  value = static_cast<double>(PyLong_AsLongLongAndOverflow(cell, &overflow));
  return overflow == 0;
}

bool RowReader::read(py::handle row, double* values) const {
  PyObject* object = row.ptr();
  if (PyDict_CheckExact(object)) {
    for (size_t j = 0; j < size(); ++j) {
      PyObject* cell = PyDict_GetItem(object, labels_[j].ptr());
      if (!cell || !read_cell(j, cell, values[j])) return false;
    }
    return true;
  }
  if (PyList_Check(object) || PyTuple_Check(object)) {
    if (static_cast<size_t>(PySequence_Fast_GET_SIZE(object)) != size()) return false;
    for (size_t j = 0; j < size(); ++j) {
      if (!read_cell(j, PySequence_Fast_GET_ITEM(object, j), values[j])) return false;
    }
    return true;
  }
  if (!all_numbers_ || Py_TYPE(object) != py::detail::npy_api::get().PyArray_Type_) return false;
  const auto array = py::reinterpret_borrow<py::array>(row);
  if (array.ndim() != 1 || static_cast<size_t>(array.size()) != size()) return false;
  const auto copy = [&]<class T>(T) {
    if (!py::isinstance<py::array_t<T>>(array)) return false;
    const auto cells = array.unchecked<T, 1>();
    bool any_infinite = false;
    for (size_t j = 0; j < size(); ++j) any_infinite |= std::isinf(values[j] = cells(j));
    return !any_infinite;
  };
  return copy(double{}) || copy(float{});
}

}  // namespace classica::bindings
