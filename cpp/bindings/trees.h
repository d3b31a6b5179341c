#pragma once

// What the bindings of all tree models share.

#include <optional>

#include "bindings/arrays.h"
#include "bindings/rows.h"
#include "core/data/features.h"
#include "core/tree/predict/ensemble.h"

namespace classica::bindings {

// Views the `data` of a Table, and keeps it alive.
struct HeldFeatures {
  HeldFeatures(const py::object& data, std::span<const int32_t> n_levels);

  Features view;
  std::vector<py::object> held;
};

// An ensemble with the arrays that it views.
struct HeldEnsemble {
  std::vector<py::object> held;
  tree::Ensemble ensemble;
  RowReader reader;
  std::vector<double> start;  // of each output's sum
};

// The arguments of the Python class Tree, by name.
py::dict to_python(tree::Tree&& tree);

// The data of an optional array of `size` values.
template <class T>
const T* data_or_null(const std::optional<Array<T>>& array, size_t size) {
  require(!array || static_cast<size_t>(array->size()) == size, "an array has the wrong size");
  return array ? array->data() : nullptr;
}

}  // namespace classica::bindings
