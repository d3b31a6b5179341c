#pragma once

#include <cstddef>

#include "core/runtime/context.h"

namespace classica::boosting {

// Turns rows of logits into rows of probabilities. One logit a row is the log-odds of the second
// of two classes.
void to_probabilities(const Context& context, const double* logits, size_t n_rows, size_t n_logits,
                      double* out);

struct ProbabilityKernels {
  void (*logistic)(const double* logits, size_t n, double* pairs);
  void (*exponentiate)(double* values, size_t n);
};

}  // namespace classica::boosting
