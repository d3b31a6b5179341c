#include "core/data/finite.h"

#include <atomic>

#include "core/runtime/parallel.h"
#include "core/simd/dispatch.h"

namespace classica {

template <class T>
bool any_nonfinite(const Context& context, const T* values, size_t n, bool allow_nan) {
  const auto scan = simd::kernels<FiniteKernels<T>>().any_nonfinite;
  std::atomic<bool> found{false};
  parallel_chunks(context, n, size_t{1} << 18, [&](size_t begin, size_t end, int) {
    if (scan(values + begin, end - begin, allow_nan)) found = true;
  });
  return found;
}

template bool any_nonfinite(const Context&, const float*, size_t, bool);
template bool any_nonfinite(const Context&, const double*, size_t, bool);

}  // namespace classica
