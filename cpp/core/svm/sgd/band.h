#pragma once

// For *.simd.cpp files only.

#include "core/svm/row_access.h"
#include "core/svm/sgd/steps.h"

namespace classica::svm {
namespace {  // NOLINT: each instruction set needs its own copy

constexpr size_t kLanes = Doubles::size;
// Up to this many columns, a step's latency costs more than its arithmetic.
constexpr size_t kNarrow = 128;

inline Doubles load(const double* values) { return Doubles::load_aligned(values); }

// A vector's worth of narrow rows x: their steps p (x - m) by row, and x - m by column.
class Band {
 public:
  template <class T>
  void read(DenseRows<T> rows, const int32_t* which, size_t n, const StepPlan& plan) {
    const T* starts[kLanes];
    for (size_t r = 0; r < kLanes; ++r) starts[r] = rows.row(which[r < n ? r : 0]);
    width_ = rows.columns;
    rows.for_each_span([&](size_t j, size_t count) {
      const Doubles center = load(plan.center + j), rates = load(plan.rates + j);
      Doubles square[kLanes];
      for (size_t r = 0; r < kLanes; ++r) {
        square[r] = load_some(starts[r] + j, count) - center;
        (square[r] * rates).store_aligned(steps_[r] + j);
      }
      simd::transpose(square);
      for (size_t c = 0; c < kLanes; ++c) square[c].store_aligned(columns_[j + c]);
    });
  }

  // Each centred row's product with `coefs`, with the step of row r, and with its own step.
  Doubles times(const double* coefs) const {
    return sum([&](size_t j) { return Doubles(coefs[j]); });
  }
  Doubles times_step(size_t r) const { return times(steps_[r]); }
  Doubles times_own_step(const double* rates) const {
    return sum([&](size_t j) { return load(columns_[j]) * rates[j]; });
  }

  // out += the sum of factors[r] * (the step of row r)
  void add_steps(Doubles factors, double* out) const {
    Doubles spread[kLanes];
    for (size_t r = 0; r < kLanes; ++r) spread[r] = spread_lane(factors, r);
    for (size_t j = 0; j < width_; j += kLanes) {
      Doubles even = load(out + j), odd(0.0);
      for (size_t r = 0; r < kLanes; r += 2) {
        even = xsimd::fma(spread[r], load(steps_[r] + j), even);
        odd = xsimd::fma(spread[r + 1], load(steps_[r + 1] + j), odd);
      }
      (even + odd).store_aligned(out + j);
    }
  }

 private:
  template <class Factor>
  Doubles sum(const Factor& factor) const {
    constexpr size_t kChains = kLanes < 4 ? kLanes : 4;
    Doubles sums[4] = {0.0, 0.0, 0.0, 0.0};
    for (size_t j = 0; j < width_; j += kChains) {
      for (size_t c = 0; c < kChains; ++c) {
        sums[c] = xsimd::fma(load(columns_[j + c]), factor(j + c), sums[c]);
      }
    }
    return (sums[0] + sums[1]) + (sums[2] + sums[3]);
  }

  alignas(64) double steps_[kLanes][kNarrow], columns_[kNarrow][kLanes];
  size_t width_;
};

}  // namespace
}  // namespace classica::svm
