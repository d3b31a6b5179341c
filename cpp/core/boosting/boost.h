#pragma once

#include <vector>

#include "core/boosting/problem.h"
#include "core/runtime/context.h"
#include "core/tree/tree.h"

namespace classica::boosting {

struct Boosted {
  std::vector<double> start;      // by output; a warm start's offsets are taken to include it
  std::vector<tree::Tree> trees;  // round by round, one for each output
  // The mean loss before the first round, and after each. With early stopping the histories run on
  // past the best round, where the trees end.
  std::vector<double> training_loss, validation_loss;
};

// Histogram gradient boosting. `validation` may be null. The context advances by one each round.
Boosted boost(const Context& context, const Examples& training, const Examples* validation,
              const Options& options);

}  // namespace classica::boosting
