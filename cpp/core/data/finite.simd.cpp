#include "core/data/finite.h"

#include "core/simd/kernel.h"

namespace classica {
namespace {

template <class T>
bool scan(const T* values, size_t n, bool allow_nan) {
  using Batch = simd::Batch<T>;
  const auto refused = [allow_nan](Batch x) {
    return allow_nan ? xsimd::isinf(x) : ~xsimd::isfinite(x);
  };
  typename Batch::batch_bool_type found(false);
  size_t i = 0;
  for (; i + Batch::size <= n; i += Batch::size)
    found |= refused(Batch::load_unaligned(values + i));
  for (; i < n; ++i) found |= refused(Batch(values[i]));
  return xsimd::any(found);
}

}  // namespace
}  // namespace classica

CLASSICA_KERNELS(classica::FiniteKernels<float>, .any_nonfinite = classica::scan)
CLASSICA_KERNELS(classica::FiniteKernels<double>, .any_nonfinite = classica::scan)
