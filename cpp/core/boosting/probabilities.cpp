#include "core/boosting/probabilities.h"

#include <algorithm>
#include <numeric>

#include "core/runtime/parallel.h"
#include "core/simd/dispatch.h"

namespace classica::boosting {

void to_probabilities(const Context& context, const double* logits, size_t n_rows, size_t n_logits,
                      double* out) {
  const auto& kernels = simd::kernels<ProbabilityKernels>();
  parallel_chunks(context, n_rows, 1 + 8192 / n_logits, [&](size_t begin, size_t end, int) {
    if (n_logits == 1) return kernels.logistic(logits + begin, end - begin, out + 2 * begin);
    for (size_t at = begin * n_logits; at < end * n_logits; at += n_logits) {
      double most = logits[at];
      for (size_t k = 1; k < n_logits; ++k) most = std::max(most, logits[at + k]);
      for (size_t k = 0; k < n_logits; ++k) out[at + k] = logits[at + k] - most;
    }
    kernels.exponentiate(out + begin * n_logits, (end - begin) * n_logits);
    for (double* row = out + begin * n_logits; row < out + end * n_logits; row += n_logits) {
      const double share = 1 / std::accumulate(row, row + n_logits, 0.0);
      for (size_t k = 0; k < n_logits; ++k) row[k] *= share;
    }
  });
}

}  // namespace classica::boosting
