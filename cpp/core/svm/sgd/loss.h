#pragma once

// The losses of SGD, a row in each lane. For *.simd.cpp files only.

#include "core/simd/exp.h"
#include "core/svm/row_access.h"
#include "core/svm/sgd/steps.h"

namespace classica::svm {
namespace {  // NOLINT: each instruction set needs its own copy

inline Doubles loss_of(const LossShape& shape, Doubles target, Doubles score) {
  const Doubles zero(0.0), margin = target * score;
  if (shape.logistic) return xsimd::log(1.0 + simd::decay(margin)) + xsimd::max(zero, -margin);
  const Doubles excess =
      shape.one_sided ? shape.threshold - margin : xsimd::abs(target - score) - shape.threshold;
  const Doubles slope =
      xsimd::min(xsimd::max(excess * (1 / shape.softness), zero), Doubles(shape.cap));
  return slope * (excess - slope * (shape.softness / 2));
}

// Minus the loss's slope at the score that a step will reach, if that is `reach` times the result
// away. Each step waits for the last one's pull, so shift() and get() are as short as can be.
class RampPull {
 public:
  RampPull(const LossShape& shape, Doubles target, Doubles reach, Doubles score)
      : steepness_(1.0 / (reach + shape.softness)), most_(shape.cap), least_(-shape.cap) {
    if (shape.one_sided) {
      up_ = down_ = (target * shape.threshold - score) * steepness_;
      most_ = xsimd::max(target * shape.cap, Doubles(0.0));
      least_ = xsimd::min(target * shape.cap, Doubles(0.0));
    } else {
      up_ = (target - shape.threshold - score) * steepness_;
      down_ = (target + shape.threshold - score) * steepness_;
    }
  }

  // Adds amount * effect to the score.
  void shift(Doubles amount, Doubles effect) {
    up_ = xsimd::fnma(amount, effect * steepness_, up_);
    down_ = xsimd::fnma(amount, effect * steepness_, down_);
  }

  Doubles get() const {
    return xsimd::max(xsimd::min(xsimd::max(down_, least_), Doubles(0.0)), xsimd::min(up_, most_));
  }

 private:
  Doubles steepness_, most_, least_;
  Doubles up_, down_;  // the pulls of the two sides, before they are clipped
};

// The same for the logistic loss, where the slope is approximate and limits the move to 2.
class LogisticPull {
 public:
  LogisticPull(const LossShape&, Doubles target, Doubles reach, Doubles score)
      : target_(target), half_reach_(reach * 0.5), score_(score) {}

  void shift(Doubles amount, Doubles effect) { score_ = xsimd::fma(amount, effect, score_); }

  Doubles get() const {
    const Doubles decay = simd::decay(score_);
    const Doubles odds = xsimd::select(target_ * score_ > 0.0, decay, Doubles(1.0));
    return target_ * odds / xsimd::fma(half_reach_, odds, 1.0 + decay);
  }

 private:
  Doubles target_, half_reach_, score_;
};

}  // namespace
}  // namespace classica::svm
