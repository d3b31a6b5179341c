#include "core/cluster/minibatch.h"

#include "core/cluster/seeding.h"
#include "core/distance/metric.h"
#include "core/runtime/errors.h"

namespace classica::cluster {
namespace {

// Moves starved centres to rows that are served badly. A light centre that is far from all others
// holds a small cluster of its own, so one moves only if its rows would lose little by that.
void reassign(const Context& context, const KMeansRows& batch, std::span<const double> weights,
              const Step& step, const MiniBatchOptions& options, MiniBatchState& state) {
  auto& [centres, totals] = state.means;
  const size_t d = batch.columns(), k = totals.size();
  const double least = options.reassignment_ratio * *std::max_element(totals.begin(), totals.end());
  if (*std::min_element(totals.begin(), totals.end()) >= least) return;
  const Buffer<double> residuals = batch.residuals(context, centres, step.assignment.labels.data());
  Lottery lottery;
  lottery.fill(batch.size(),
               [&](size_t i) { return residuals[i] * (weights.empty() ? 1 : weights[i]); });
  if (!(lottery.total() > 0)) return;
  double total = 0, batch_total = 0;
  for (size_t c = 0; c < k; ++c) {
    total += totals[c];
    batch_total += step.means.weights[c];
  }
  const double mean_cost = lottery.total() / batch_total * total / static_cast<double>(k);
  Random random(options.kmeans.seed ^ 0x5eed, state.steps);
  for (size_t c = 0; c < k; ++c) {
    if (totals[c] >= least) continue;
    context.checkpoint();
    double nearest = kInfinity;
    for (size_t other = 0; other < k && totals[c] > 0; ++other) {
      if (other != c)
        nearest = std::min(nearest, squared_distance(&centres[c * d], &centres[other * d], d));
    }
    if (totals[c] > 0 && totals[c] * nearest > 0.1 * mean_cost) continue;
    batch.read(lottery.draw(random), &centres[c * d]);
    totals[c] = least;
  }
}

}  // namespace

double learn_batch(const Context& context, KMeansRows& batch, std::span<const double> weights,
                   const MiniBatchOptions& options, MiniBatchState& state) {
  auto& [centres, totals] = state.means;
  const size_t d = batch.columns(), k = totals.size();
  require(centres.size() == k * d, "the centres and the rows differ in width");
  const Step step = kmeans_step(context, batch, weights, centres);
  for (size_t c = 0; c < k; ++c) {
    if (step.means.weights[c] == 0) continue;
    totals[c] += step.means.weights[c];
    const double share = step.means.weights[c] / totals[c];
    for (size_t at = c * d; at < (c + 1) * d; ++at) {
      centres[at] += share * (step.means.centres[at] - centres[at]);
    }
  }
  ++state.steps;
  state.rows_since_reassignment += batch.size();
  if (state.rows_since_reassignment >= 10 * k) {
    state.rows_since_reassignment = 0;
    reassign(context, batch, weights, step, options, state);
  }
  return step.assignment.inertia;
}

MiniBatchState fit_minibatch(const Context& context, KMeansRows& rows,
                             std::span<const double> weights, const MiniBatchOptions& options) {
  const KMeansOptions& kmeans = options.kmeans;
  const size_t n = rows.size(), size = std::min(options.batch_size, n);
  require(size > 0, "batch_size must be at least 1");
  MiniBatchState state;
  state.means = {first_centres(context, rows, weights, kmeans, 0),
                 std::vector<double>(kmeans.k, 0.0)};
  double best =
      kmeans.restarts > 1 ? assign(context, rows, weights, state.means.centres).inertia : 0;
  for (size_t restart = 1; restart < kmeans.restarts; ++restart) {
    std::vector<double> centres = first_centres(context, rows, weights, kmeans, restart);
    const double inertia = assign(context, rows, weights, centres).inertia;
    if (inertia < best) state.means.centres.swap(centres);
    best = std::min(best, inertia);
  }

  // Rows are drawn by weight, and then count as the mean weight.
  Lottery lottery;
  if (!weights.empty()) lottery.fill(n, [&](size_t row) { return weights[row]; });
  const std::vector<double> batch_weights(weights.empty() ? 0 : size,
                                          weights.empty() ? 1 : lottery.total() / n);
  const double tolerance = kmeans.tol > 0 ? kmeans.tol * mean_variance(context, rows, weights) : -1;
  const double smoothing = std::min(2.0 * size / (n + 1), 1.0);
  Random random(kmeans.seed, kmeans.restarts);
  std::vector<int32_t> drawn(size);
  std::vector<double> before;
  double smoothed = 0, least = kInfinity;
  for (size_t waited = 0; state.steps < kmeans.max_iter * n / size;) {
    for (int32_t& row : drawn) row = weights.empty() ? random.below(n) : lottery.draw(random);
    if (tolerance >= 0) before = state.means.centres;
    const double inertia =
        learn_batch(context, *rows.take(context, drawn), batch_weights, options, state);
    context.advance();
    if (state.steps == 1) continue;  // that was the inertia of the start
    if (squared_distance(before.data(), state.means.centres.data(), before.size()) <= tolerance)
      break;
    smoothed = state.steps == 2 ? inertia : smoothed + smoothing * (inertia - smoothed);
    waited = smoothed < least ? 0 : waited + 1;
    least = std::min(least, smoothed);
    if (options.patience > 0 && waited >= options.patience) break;
  }
  return state;
}

}  // namespace classica::cluster
