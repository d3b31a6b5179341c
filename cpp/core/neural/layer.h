#pragma once

// The hot loops of a network: a pass through a layer either way, and a step for its weights. Each
// is a matrix product with the rest of its work done block by block.

#include <cstdint>

#include "core/product/product.h"

namespace classica::neural {

// A layer of units, and where its rows go. Either output may be null.
template <class T>
struct Units {
  const T* bias;
  bool logistic;  // binary with a logistic mean, or else normal with variance 1
  T *means, *draws;
  size_t width;
  uint64_t seed;  // with a unit's row and column, it fixes the draw
};

// The units' means and draws, given the total input `term`.
template <class T>
void propagate(const Context& context, const product::Term<T>& term, const Units<T>& units);

// The slopes of a loss by the inputs of logistic units, given `term`, its slopes by their means.
template <class T>
void propagate_back(const Context& context, const product::Term<T>& term, const T* means, T* out);

// A step of gradient descent: plain with no moments, heavy-ball with the first, and Adam (Kingma
// and Ba 2015) with both. The caller folds Adam's bias correction into the rate.
template <class T>
struct Step {
  T *weights, *first_moments, *second_moments;
  size_t width;
  T rate, momentum, weight_decay;
};

constexpr double kSecondMomentMemory = 0.999;

// Takes the step. The gradient must not read the weights.
template <class T>
void descend(const Context& context, const product::Term<T>& gradient, const Step<T>& step);

template <class T>
struct LayerKernels {
  void (*activate)(const product::Block<T>& inputs, const Units<T>& units);
  void (*differentiate)(const product::Block<T>& slopes, const T* means, T* out, size_t width);
  void (*descend)(const product::Block<T>& gradient, const Step<T>& step);
};

}  // namespace classica::neural
