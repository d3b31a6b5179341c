#pragma once

#include <vector>

#include "core/runtime/buffer.h"
#include "core/runtime/context.h"
#include "core/svm/sgd/fit.h"
#include "core/svm/sgd/steps.h"

namespace classica::svm {

// The step sizes, and all else that the models of one fit share.
class Plan {
 public:
  Plan(const Context& context, const Rows& rows, const SgdScales& scales,
       const SgdOptions& options);
  Plan(const Plan&) = delete;

  StepPlan steps{};
  Buffer<double> center, rates;
  // Each `period` steps, every column takes the penalty that the common scale could not carry. The
  // period is long enough for that to cost less than the steps do.
  size_t period = 0;
  double unit_loss = 0;  // of a typical error; the tolerance is a share of it

 private:
  void set_auto_rates(const SgdScales& scales, const SgdOptions& options, size_t columns);
  void set_norms(const Context& context, const Rows& rows);

  std::vector<SparseNorms> norms_;
};

}  // namespace classica::svm
