#pragma once

// A pass over a dense design whose rows are too long for the first cache. It works on strips of
// columns, in two sweeps: the predictors and the rule, and then the products.

#include "core/linear/pass.h"

namespace classica::linear {

bool suits_wide_pass(const Design& design, const Plan& plan);
Sums run_wide_pass(const Context& context, const Design& design, const Plan& plan);

}  // namespace classica::linear
