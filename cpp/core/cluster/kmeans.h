#pragma once

#include "core/cluster/sums.h"

namespace classica::cluster {

enum class Start { kSpread, kRandom, kGiven };

struct KMeansOptions {
  size_t k = 8;
  Start start = Start::kSpread;
  std::span<const double> given;  // the centres, for Start::kGiven
  size_t restarts = 1;
  size_t max_iter = 300;
  // Stops when the centres' squared moves add up to this share of the columns' mean variance.
  double tol = 1e-4;
  bool skips_rows = true;  // by bounds, which changes no bit of the result
  uint64_t seed = 0;
};

struct Assignment {
  Buffer<int32_t> labels;
  double inertia = 0;
};

struct KMeansFit {
  std::vector<double> centres;
  Assignment assignment;  // to those centres
  size_t iterations = 0;
  bool converged = false;
};

// Throughout, `weights` may be empty. Progress counts iterations.
KMeansFit fit_kmeans(const Context& context, KMeansRows& rows, std::span<const double> weights,
                     const KMeansOptions& options);

// The centres that a restart begins with.
std::vector<double> first_centres(const Context& context, KMeansRows& rows,
                                  std::span<const double> weights, const KMeansOptions& options,
                                  size_t restart);

Assignment assign(const Context& context, KMeansRows& rows, std::span<const double> weights,
                  std::span<const double> centres);

// One of Lloyd's steps on some of the rows. The steps of several parts merge into that of the whole
// by averaging their centres by weight, and adding their inertias.
struct Step {
  Means means;
  Assignment assignment;  // to the centres before the step
};
Step kmeans_step(const Context& context, KMeansRows& rows, std::span<const double> weights,
                 std::span<const double> centres);

// The weighted variance of a column, averaged over the columns.
double mean_variance(const Context& context, const KMeansRows& rows,
                     std::span<const double> weights);

double squared_distance(const double* a, const double* b, size_t n);

}  // namespace classica::cluster
