#pragma once

#include <vector>

#include "bindings/arrays.h"

namespace classica::bindings {

// The fast way to read one row of plain Python values. Anything else, which includes every row
// that deserves an error or a warning, is left to the intake.
class RowReader {
 public:
  // For each column: its label, and None (numbers), a dict of level codes, or False (intake only).
  RowReader(const py::list& labels, const py::list& codings);

  size_t size() const { return labels_.size(); }

  // Reads a dict, list, tuple or 1-D array, with NaN for None. Returns false if it declines.
  bool read(py::handle row, double* values) const;

 private:
  bool read_cell(size_t j, PyObject* cell, double& value) const;

  std::vector<py::object> labels_, codings_;
  bool all_numbers_ = true;
};

}  // namespace classica::bindings
