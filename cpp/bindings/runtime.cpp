#include "bindings/arrays.h"
#include "core/runtime/context.h"
#include "core/runtime/cores.h"
#include "core/simd/dispatch.h"

// threadpoolctl finds these two by name.
extern "C" PYBIND11_EXPORT int classica_get_threads() { return classica::default_threads(); }
extern "C" PYBIND11_EXPORT void classica_limit_threads(int limit) {
  classica::set_thread_limit(limit);
}

namespace classica::bindings {
namespace {

// Its poll lets Python's signal handlers run, so that Ctrl-C raises through the core.
std::unique_ptr<Context> make_context(int n_jobs, py::object on_progress) {
  return std::make_unique<Context>(n_jobs, [on_progress = std::move(on_progress)](int64_t done) {
    const py::gil_scoped_acquire held;
    if (PyErr_CheckSignals() != 0) throw py::error_already_set();
    if (!on_progress.is_none()) on_progress(done);
  });
}

}  // namespace

void bind_runtime(py::module_ module) {
  py::class_<Context>(module, "Context")
      .def(py::init(&make_context), py::arg("n_jobs") = 0, py::arg("on_progress") = py::none())
      .def_property_readonly("threads", &Context::threads)
      .def_property_readonly("done", &Context::done)
      .def("advance", [](const Context& context, int64_t units) {
        context.advance(units);
        context.checkpoint();
      });
  module.attr("simd_level") = simd::name_of(simd::level());
  module.attr("supported_simd_level") = simd::name_of(simd::supported_level());
}

}  // namespace classica::bindings
