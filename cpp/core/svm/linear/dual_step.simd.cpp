#include "core/svm/linear/dual_step.h"

#include "core/svm/row_access.h"

namespace classica::svm {
namespace {

template <class Typed>
DualSweep sweep_typed(Typed rows, DualRow* order, size_t n, double slack, DualState& shared) {
  DualState state = shared;
  DualSweep sweep{};
  for (size_t k = 0; k < n; ++k) {
    if (k + 8 < n) rows.prefetch_start(order[k + 8].row);
    if (k + 3 < n) rows.prefetch_row(order[k + 3].row);
    DualRow row = order[k];
    const double score = rows.dot(row.row, state.sums) - state.sums_on_center + state.anchor +
                         state.total * (state.center_squared - row.on_center + state.stiffness);
    const double residual = row.target - score - row.softness * row.multiplier;
    const double gain = residual + rise_of(row.multiplier, row.upper, state.epsilon);
    const double cost = residual + fall_of(row.multiplier, row.lower, state.epsilon);
    const double violation = gain > -cost ? gain : -cost;
    if (violation < -slack) continue;
    if (violation > 0) {
      // The step stops at a bound, or at the kink at zero.
      const double slope = gain > -cost ? gain : cost;
      const double curvature = row.squared + row.softness + state.stiffness + 1e-300;
      const double ceiling = row.multiplier < 0 ? 0 : row.upper;
      const double floor = row.multiplier > 0 ? 0 : row.lower;
      double next = row.multiplier + slope / curvature;
      next = next > ceiling ? ceiling : next < floor ? floor : next;
      const double change = next - row.multiplier;
      rows.add(row.row, change, state.sums);
      row.multiplier = next;
      state.total += change;
      state.sums_on_center += change * row.on_center;
      sweep.gain += change * (slope - change * curvature / 2);
      sweep.violation = violation > sweep.violation ? violation : sweep.violation;
    }
    order[k] = order[sweep.kept];
    order[sweep.kept++] = row;
  }
  shared = state;
  return sweep;
}

DualSweep sweep(const Rows& any, DualRow* order, size_t n, double slack, DualState& state) {
  DualSweep result{};
  with_typed(any, [&](auto rows) { result = sweep_typed(rows, order, n, slack, state); });
  return result;
}

}  // namespace
}  // namespace classica::svm

CLASSICA_KERNELS(classica::svm::DualKernels, .sweep = classica::svm::sweep)
