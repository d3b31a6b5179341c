#include "core/neural/rows.h"

#include "core/runtime/parallel.h"
#include "core/simd/dispatch.h"

namespace classica::neural {

template <class T>
void gather(const Context& context, const Rows<T>& rows, size_t count, T* out) {
  const auto kernel = simd::kernels<RowKernels<T>>().gather;
  const size_t width = rows.matrix.columns;
  const size_t chunk = std::max(ceil_div(count, context.threads()), ceil_div(1 << 15, width));
  parallel_chunks(context, count, chunk, [&](size_t begin, size_t end, int) {
    kernel(rows, {begin, end - begin, 0, width, out + begin * width, width});
  });
}

template void gather(const Context&, const Rows<float>&, size_t, float*);
template void gather(const Context&, const Rows<double>&, size_t, double*);

}  // namespace classica::neural
