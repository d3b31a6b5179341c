#pragma once

// The optimality conditions of the dual problem in problem.h.
//
// A row's residual is its target minus its score without the intercept. Raising its multiplier
// gains residual + rise, and lowering it costs residual + fall. At the optimum no gain is above the
// intercept and no cost is below it; the violation is the largest gain minus the least cost.

namespace classica::svm {

// In place of a rise or a fall that a bound forbids. It is finite, so that its low bits are free.
constexpr double kBlocked = 1e30;

// Static, because the objects for different instruction sets must share no inline function.
static constexpr double rise_of(double multiplier, double upper, double epsilon) {
  return multiplier >= upper ? -kBlocked : multiplier < 0 ? epsilon : -epsilon;
}
static constexpr double fall_of(double multiplier, double lower, double epsilon) {
  return multiplier <= lower ? kBlocked : multiplier > 0 ? -epsilon : epsilon;
}

}  // namespace classica::svm
