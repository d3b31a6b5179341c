#pragma once

#include "core/boosting/problem.h"
#include "core/runtime/errors.h"

namespace classica::boosting {

// These throw InvalidInput for anything that the fit could not take.
void check_options(const Options& options, const Features& features);
void check_examples(const Examples& examples, const Options& options);

}  // namespace classica::boosting
