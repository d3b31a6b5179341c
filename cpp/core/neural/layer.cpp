#include "core/neural/layer.h"

#include "core/simd/dispatch.h"

namespace classica::neural {

using product::Block;
using product::Term;

template <class T>
void propagate(const Context& context, const Term<T>& term, const Units<T>& units) {
  const auto kernel = simd::kernels<LayerKernels<T>>().activate;
  product::for_each_block<T>(context, term, [&](const Block<T>& block) { kernel(block, units); });
}

template <class T>
void propagate_back(const Context& context, const Term<T>& term, const T* means, T* out) {
  const auto kernel = simd::kernels<LayerKernels<T>>().differentiate;
  product::for_each_block<T>(
      context, term, [&](const Block<T>& block) { kernel(block, means, out, term.right.columns); });
}

template <class T>
void descend(const Context& context, const Term<T>& gradient, const Step<T>& step) {
  const auto kernel = simd::kernels<LayerKernels<T>>().descend;
  product::for_each_block<T>(context, gradient,
                             [&](const Block<T>& block) { kernel(block, step); });
}

template void propagate(const Context&, const Term<float>&, const Units<float>&);
template void propagate(const Context&, const Term<double>&, const Units<double>&);
template void propagate_back(const Context&, const Term<float>&, const float*, float*);
template void propagate_back(const Context&, const Term<double>&, const double*, double*);
template void descend(const Context&, const Term<float>&, const Step<float>&);
template void descend(const Context&, const Term<double>&, const Step<double>&);

}  // namespace classica::neural
