#pragma once

#include <cstdint>
#include <vector>

#include "core/runtime/context.h"
#include "core/svm/rows.h"
#include "core/svm/sgd/options.h"

namespace classica::svm {

// The scale of all the data seen so far; the arrays are those of ColumnStats.
struct SgdScales {
  const double *mean = nullptr, *variance = nullptr, *density = nullptr;
  bool centers = false;  // whether to centre the rows under any schedule, and not only kAuto
  double target_spread = 1;
};

// By row. With labels there is one model for each class against the rest, or for two classes one
// that scores the second.
struct SgdTargets {
  const double* values = nullptr;
  const int32_t* labels = nullptr;
  const double* weights = nullptr;  // null for ones; their mean should be about 1
  // Null, or flags for the rows that judge when to stop and are not trained on.
  const uint8_t* held_out = nullptr;
};

// Where training starts, and where it has got to.
struct SgdModels {
  // Models by columns + 1; the intercept is last.
  std::vector<double> coefs;
  std::vector<double> coef_sums;  // over the steps in the average; empty without averaging
  std::vector<double> steps;      // taken by each model

  std::vector<int64_t> epochs;
  std::vector<uint8_t> converged;
  std::vector<double> losses;  // of the last epoch, in units of a typical error's
};

// The context advances by one for each epoch of each model.
void fit_sgd(const Context& context, const Rows& rows, const SgdTargets& targets,
             const SgdScales& scales, const SgdOptions& options, SgdModels& models);

}  // namespace classica::svm
