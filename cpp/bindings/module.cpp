#include <pybind11/pybind11.h>

namespace classica::bindings {

void bind_runtime(pybind11::module_ module);
void bind_product(pybind11::module_ module);
void bind_neural(pybind11::module_ module);
void bind_data(pybind11::module_ module);
void bind_trees(pybind11::module_ module);
void bind_forest(pybind11::module_ module);
void bind_boosting(pybind11::module_ module);
void bind_linear(pybind11::module_ module);
void bind_neighbors(pybind11::module_ module);
void bind_density(pybind11::module_ module);
void bind_kmeans(pybind11::module_ module);
void bind_svm(pybind11::module_ module);
void bind_explain(pybind11::module_ module);
void bind_capi(pybind11::module_ module);

}  // namespace classica::bindings

PYBIND11_MODULE(_core, module) {
  using namespace classica::bindings;
  bind_runtime(module);
  bind_product(module.def_submodule("product"));
  bind_neural(module.def_submodule("neural"));
  bind_data(module.def_submodule("data"));
  bind_trees(module.def_submodule("trees"));
  bind_forest(module.def_submodule("forest"));
  bind_boosting(module.def_submodule("boosting"));
  bind_linear(module.def_submodule("linear"));
  bind_neighbors(module.def_submodule("neighbors"));
  bind_density(module.def_submodule("density"));
  bind_kmeans(module.def_submodule("kmeans"));
  bind_svm(module.def_submodule("svm"));
  bind_explain(module.def_submodule("explain"));
  bind_capi(module);
}
