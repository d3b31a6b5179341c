#include "core/svm/kernel/steps.h"

#include "core/simd/kernel.h"

namespace classica::svm {
namespace {

using simd::Batch;

// Finds the largest of many values and its position with one maximum, by keeping the position in
// the value's lowest bits.
template <class T>
class Largest {
 public:
  Largest() {
    alignas(64) Integer lanes[Batch<T>::size];
    for (size_t k = 0; k < Batch<T>::size; ++k) lanes[k] = static_cast<Integer>(k);
    positions_ = Batch<Integer>::load_aligned(lanes);
  }

  void add(Batch<T> values) {
    const auto bits = (xsimd::bitwise_cast<Integer>(values) & Batch<Integer>(~kMask)) | positions_;
    best_ = xsimd::max(best_, xsimd::bitwise_cast<T>(bits));
    positions_ += static_cast<Integer>(Batch<T>::size);
  }

  size_t position() const {
    return xsimd::bitwise_cast<Integer>(Batch<T>(xsimd::reduce_max(best_))).first() & kMask;
  }

 private:
  using Integer = xsimd::as_integer_t<T>;
  static constexpr Integer kMask = kLargestWorkingSet - 1;
  Batch<T> best_{static_cast<T>(-0x1p120)};
  Batch<Integer> positions_;
};

// Moves `step` from multiplier j to multiplier i, or less if one meets a bound or zero, where the
// epsilon-insensitive loss has a kink. Returns what it moved.
template <class T>
double transfer(const WorkingSet<T>& set, size_t i, size_t j, double step) {
  double &rising = set.multipliers[i], &falling = set.multipliers[j];
  const double ceiling = rising < 0 ? 0 : set.upper[i], floor = falling > 0 ? 0 : set.lower[j];
  const double headroom = ceiling - rising, legroom = falling - floor;
  step = step < headroom ? step : headroom;
  step = step < legroom ? step : legroom;
  rising = step == headroom ? ceiling : rising + step;
  falling = step == legroom ? floor : falling - step;
  const double epsilon = set.epsilon / set.unit;
  const size_t pair[] = {i, j};
  for (const size_t k : pair) {
    set.rises[k] = static_cast<T>(rise_of(set.multipliers[k], set.upper[k], epsilon));
    set.falls[k] = static_cast<T>(fall_of(set.multipliers[k], set.lower[k], epsilon));
  }
  return step;
}

// SMO with second-order selection (Fan, Chen and Lin 2005).
template <class T>
int64_t optimise(const WorkingSet<T>& set, double goal, int64_t limit) {
  using B = Batch<T>;
  const size_t n = (set.size + B::size - 1) / B::size * B::size;
  T* const residuals = set.residuals;
  const T *rises = set.rises, *falls = set.falls, *diagonal = set.diagonal;

  // The least curvature: what rounding leaves of zero, for repeated points and indefinite kernels.
  T largest = 0;
  for (size_t k = 0; k < set.size; ++k) {
    const T size = diagonal[k] < 0 ? -diagonal[k] : diagonal[k];
    largest = size > largest ? size : largest;
  }
  const T flat = (largest > 0 ? largest : 1) * static_cast<T>(sizeof(T) == 4 ? 1e-7 : 1e-15);

  const T *row_i = set.kernel, *row_j = set.kernel;
  T moved = 0;
  for (int64_t steps = 0;; ++steps) {
    Largest<T> gains;
    for (size_t k = 0; k < n; k += B::size) {
      const B change = B::load_aligned(row_j + k) - B::load_aligned(row_i + k);
      const B residual = xsimd::fma(B(moved), change, B::load_aligned(residuals + k));
      residual.store_aligned(residuals + k);
      gains.add(residual + B::load_aligned(rises + k));
    }
    const size_t i = gains.position();
    if (steps == limit || i >= set.size) return steps;
    const T gain = residuals[i] + rises[i];
    row_i = set.kernel + i * set.stride;

    Largest<T> progress;
    B violation(T{});
    for (size_t k = 0; k < n; k += B::size) {
      const B cost = B::load_aligned(residuals + k) + B::load_aligned(falls + k);
      const B slope = xsimd::max(gain - cost, B(T{}));
      const B curvature = xsimd::fnma(B(T(2)), B::load_aligned(row_i + k),
                                      B::load_aligned(diagonal + k) + diagonal[i]);
      violation = xsimd::max(violation, slope);
      progress.add(slope * slope / xsimd::max(curvature, B(flat)));
    }
    const size_t j = progress.position();
    if (xsimd::all(violation < B(static_cast<T>(goal))) || j >= set.size) return steps;
    row_j = set.kernel + j * set.stride;

    const T curvature = diagonal[i] + diagonal[j] - 2 * row_i[j];
    const T slope = gain - (residuals[j] + falls[j]);
    if (!(slope > 0)) return steps;
    const double step = set.unit * slope / (curvature > flat ? curvature : flat);
    moved = static_cast<T>(transfer(set, i, j, step) / set.unit);
  }
}

void best_of_groups(const double* residuals, const double* changes, double sign, size_t n,
                    size_t groups, double* values, double* positions) {
  using B = Batch<double>;
  for (size_t k = 0; k < groups; ++k) {
    values[k] = -kBlocked;
    positions[k] = 0;
  }
  for (size_t first = 0; first < n; first += groups) {
    const size_t count = n - first < groups ? n - first : groups;
    const B origin(static_cast<double>(first));
    for (size_t k = 0; k < count; k += B::size) {
      const B value =
          (B::load_aligned(residuals + first + k) + B::load_aligned(changes + first + k)) * sign;
      const B best = B::load_aligned(values + k);
      xsimd::select(value > best, origin, B::load_aligned(positions + k))
          .store_aligned(positions + k);
      xsimd::max(best, value).store_aligned(values + k);
    }
  }
  for (int k = 0; k < static_cast<int>(groups); ++k) positions[k] += k;
}

size_t count_settled(const double* residuals, const double* rises, const double* falls, size_t n,
                     double largest_gain, double least_cost) {
  size_t count = 0;
  for (size_t k = 0; k < n; ++k) {
    count += (residuals[k] + rises[k] < least_cost) & (residuals[k] + falls[k] > largest_gain);
  }
  return count;
}

}  // namespace
}  // namespace classica::svm

CLASSICA_KERNELS(classica::svm::StepKernels<float>, .optimise = classica::svm::optimise)
CLASSICA_KERNELS(classica::svm::StepKernels<double>, .optimise = classica::svm::optimise)
CLASSICA_KERNELS(classica::svm::ScanKernels, .best_of_groups = classica::svm::best_of_groups,
                 .count_settled = classica::svm::count_settled)
