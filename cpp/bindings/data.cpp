#include "bindings/arrays.h"
#include "core/data/finite.h"

namespace classica::bindings {

void bind_data(py::module_ module) {
  module.def("any_nonfinite", [](const Context& context, const py::array& values, bool allow_nan) {
    require((values.flags() & (py::array::c_style | py::array::f_style)) != 0,
            "expected a contiguous array");
    return with_float_type(values, [&]<class T>(T) {
      const auto* data = static_cast<const T*>(values.data());
      const auto n = static_cast<size_t>(values.size());
      return without_gil([&] { return any_nonfinite(context, data, n, allow_nan); });
    });
  });
}

}  // namespace classica::bindings
