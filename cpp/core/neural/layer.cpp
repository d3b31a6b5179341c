#include "core/neural/layer.h"

#include "core/simd/dispatch.h"

namespace classica::neural {

template <class T>
void propagate(const Context& context, const product::Term<T>& term, const Units<T>& units) {
  const auto activate = simd::kernels<LayerKernels<T>>().activate;
  product::for_each_block<T>(context, {&term, 1},
                             [&](const product::Block<T>& block) { activate(block, units); });
}

template <class T>
void descend(const Context& context, std::span<const product::Term<T>> terms, const Step<T>& step) {
  const auto kernel = simd::kernels<LayerKernels<T>>().descend;
  product::for_each_block<T>(context, terms,
                             [&](const product::Block<T>& block) { kernel(block, step); });
}

template void propagate(const Context&, const product::Term<float>&, const Units<float>&);
template void propagate(const Context&, const product::Term<double>&, const Units<double>&);
template void descend(const Context&, std::span<const product::Term<float>>, const Step<float>&);
template void descend(const Context&, std::span<const product::Term<double>>, const Step<double>&);

}  // namespace classica::neural
