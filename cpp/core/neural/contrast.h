#pragma once

// Training a restricted Boltzmann machine by contrastive divergence (Hinton 2002), or by its
// persistent form (Tieleman 2008). On each batch v, the gradient of the weights is
//
//   mean of (v~ - m) (E[h | v~] - n)'  -  mean of (v - m) (E[h | v] - n)',
//
// where v~ comes from a few steps of Gibbs sampling. Each layer sees the other less its centre, m
// or n, so the biases here are those for an input at the centre.

#include <span>

#include "core/neural/layer.h"
#include "core/neural/rows.h"

namespace classica::neural {

// The arrays to train, with their moments. The rate of each step comes from the Course.
template <class T>
struct Machine {
  Step<T> weights, visible_bias, hidden_bias;  // the weights are visible by hidden
  bool binary;                                 // whether the visible units are
  const T *visible_centre, *hidden_centre;
  T* chains;  // hidden states, which the sampling advances
  size_t n_chains;
};

// Batch i has the rows from borders[i] to borders[i + 1], and the learning rate rates[i].
struct Course {
  std::span<const int64_t> borders;
  std::span<const double> rates;
  size_t n_gibbs_steps;
  bool persistent;  // or else the chains start from each batch
  uint64_t seed;
};

template <class T>
void contrast(const Context& context, const Machine<T>& machine, const Rows<T>& rows,
              const Course& course);

}  // namespace classica::neural
