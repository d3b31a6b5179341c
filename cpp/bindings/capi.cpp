#include "bindings/points.h"
#include "capi/model.h"
#include "classica_python.h"

namespace classica::bindings {
namespace {

using namespace capi;

template <class T = double>
std::vector<T> copy_of(const py::handle& values) {
  const auto array = values.cast<Array<T>>();
  return {array.data(), array.data() + array.size()};
}

// Each of these takes a dict from classica/capi.py.

Scaling scaling_of(const py::dict& parts) {
  return {copy_of(parts["mean"]), copy_of(parts["scale"])};
}
size_t classes_of(const py::dict& parts) { return parts["n_classes"].cast<size_t>(); }
Vote vote_of(const py::dict& parts) { return static_cast<Vote>(parts["vote"].cast<int>()); }

Owned from_trees(const py::dict& given) {
  TreeParts parts{{},
                  copy_of<int32_t>(given["n_levels"]),
                  given["width"].cast<size_t>(),
                  classes_of(given),
                  copy_of(given["start"]),
                  given["divisor"].cast<double>(),
                  static_cast<TreeParts::Link>(given["link"].cast<int>())};
  for (const py::handle source : given["trees"]) {
    tree::Tree& tree = parts.trees.emplace_back();
    tree.nodes = copy_of<tree::Node>(source.attr("nodes"));
    tree.values = copy_of(source.attr("values"));
    tree.sets = copy_of<uint32_t>(source.attr("sets"));
  }
  return without_gil([&] { return tree_model(Context(), std::move(parts)); });
}

Owned from_kernel(const py::dict& parts) {
  const std::vector<double> center = copy_of(parts["center"]), scale = copy_of(parts["scale"]);
  const svm::Kernel kernel{static_cast<svm::KernelKind>(parts["kind"].cast<int>()),
                           parts["gamma"].cast<double>(),
                           parts["coef0"].cast<double>(),
                           parts["degree"].cast<int>(),
                           center.empty() ? nullptr : center.data(),
                           scale.empty() ? nullptr : scale.data()};
  return kernel_model(kernel, points_of(parts["vectors"]), copy_of<int32_t>(parts["support"]),
                      Sparse<double>(parts["multipliers"]).view,
                      copy_of(parts["intercepts"]).data(), classes_of(parts), vote_of(parts));
}

Owned from_parts(const std::string& family, const py::dict& parts) {
  if (family == "trees") return from_trees(parts);
  if (family == "kernel") return from_kernel(parts);
  if (family == "linear") {
    return linear_model(copy_of(parts["weights"]), copy_of(parts["intercepts"]), classes_of(parts),
                        vote_of(parts));
  }
  const PointsView points = points_of(parts["points"]);
  Scaling scaling = scaling_of(parts);
  if (family == "centres") {
    return centre_model(copy_of(parts["points"]), points.columns, std::move(scaling));
  }
  const auto options = parts["options"].cast<neighbors::IndexOptions>();
  return without_gil([&] { return search_model(Context(), points, options, std::move(scaling)); });
}

}  // namespace

void bind_capi(py::module_ module) {
  const classica_api* api = nullptr;
  classica_get_api(CLASSICA_API_VERSION, &api);
  module.attr("c_api") = py::capsule(api, CLASSICA_CAPSULE_NAME);
  module.def("new_handle", [](const std::string& family, const py::dict& parts) {
    return issue_handle(from_parts(family, parts));
  });
}

}  // namespace classica::bindings
