#include "core/boosting/histogram.h"

#include "core/simd/kernel.h"

namespace classica::boosting {
namespace {

using Word = simd::Batch<int64_t>;

struct LastLane {
  static constexpr uint64_t get(size_t, size_t size) { return size - 1; }
};

inline Word running_sums(Word x) {
  x += xsimd::slide_left<8>(x);
  if constexpr (Word::size > 2) x += xsimd::slide_left<16>(x);
  if constexpr (Word::size > 4) x += xsimd::slide_left<32>(x);
  return x;
}

void cumulate(int64_t* cells, size_t n, const Packing& packing, bool add, int64_t* gradients,
              int64_t* masses) {
  constexpr int kCountBits = Packing::kCountBits;
  const int gradient_shift = packing.gradient_shift, hessian_shift = packing.hessian_shift;
  const Word below_gradient((int64_t{1} << gradient_shift) - 1);
  const auto put = [add](Word x, int64_t* out) {
    (add ? x + Word::load_aligned(out) : x).store_aligned(out);
  };
  Word carry(0);
  for (size_t i = 0; i < n; i += Word::size) {
    const Word own = running_sums(Word::load_aligned(cells + i)), sums = own + carry;
    Word(0).store_aligned(cells + i);
    carry += xsimd::swizzle(own, xsimd::make_batch_constant<uint64_t, LastLane, Word::arch_type>());
    put(sums >> gradient_shift, gradients + i);
    if (gradient_shift == 0) continue;
    const Word hessian = xsimd::bitwise_cast<int64_t>(
        xsimd::bitwise_cast<uint64_t>(sums & below_gradient) >> kCountBits);
    put(hessian << hessian_shift | (sums & Packing::kMostRowsInWord), masses + i);
  }
}

void combine(const int64_t* a, const int64_t* b, int sign, size_t n, int64_t* out) {
  for (size_t i = 0; i < n; i += Word::size) {
    const Word x = Word::load_aligned(a + i), y = Word::load_aligned(b + i);
    (sign > 0 ? x + y : x - y).store_aligned(out + i);
  }
}

}  // namespace
}  // namespace classica::boosting

CLASSICA_KERNELS(classica::boosting::HistogramKernels, .cumulate = classica::boosting::cumulate,
                 .combine = classica::boosting::combine)
