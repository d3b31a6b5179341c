#pragma once

// Mini-batch k-means (Sculley 2010): each centre is the running mean of all the rows it has drawn.

#include "core/cluster/kmeans.h"

namespace classica::cluster {

struct MiniBatchOptions {
  KMeansOptions kmeans;  // max_iter counts passes over the rows; restarts compare the starts only
  size_t batch_size = 1024;
  size_t patience = 10;  // batches without a better smoothed inertia; 0 never stops for that
  // A centre with under this share of the heaviest one's weight may move to a row of the batch.
  double reassignment_ratio = 0.01;
};

struct MiniBatchState {
  Means means;
  size_t steps = 0;
  size_t rows_since_reassignment = 0;
};

// Takes one step on a batch, and returns the batch's inertia before it.
double learn_batch(const Context& context, KMeansRows& batch, std::span<const double> weights,
                   const MiniBatchOptions& options, MiniBatchState& state);

// Progress counts batches.
MiniBatchState fit_minibatch(const Context& context, KMeansRows& rows,
                             std::span<const double> weights, const MiniBatchOptions& options);

}  // namespace classica::cluster
