#include "core/distance/pairwise.h"

#include "core/distance/terms.h"

namespace classica::distance {
namespace {

void reduced_block(double p, const double* const* rows, size_t n_rows, PanelView<double> points,
                   size_t begin, size_t end, double* out, size_t stride) {
  const auto store = [=](size_t row, size_t point, const Batch<double>* sums) {
    for (int v = 0; v < kTileVectors; ++v) {
      sums[v].store_unaligned(out + row * stride + (point - begin) + v * Batch<double>::size);
    }
  };
  with_term(p, [&]<class Term>(Term term) {
    for_each_tile<Term>(rows, n_rows, points, begin, end, store, term);
  });
}

}  // namespace
}  // namespace classica::distance

CLASSICA_KERNELS(classica::PairwiseKernels, .reduced_block = classica::distance::reduced_block)
