#include "core/cluster/kmeans.h"

#include <numeric>

#include "core/cluster/seeding.h"
#include "core/distance/metric.h"
#include "core/runtime/errors.h"

namespace classica::cluster {
namespace {

double weighted_sum(std::span<const double> values, std::span<const double> weights) {
  double total = 0;
  for (size_t i = 0; i < values.size(); ++i) {
    total += weights.empty() ? values[i] : weights[i] > 0 ? weights[i] * values[i] : 0;
  }
  require(total < kInfinity,
          "The squared distances are too large for float64. Rescale the columns.");
  return total;
}

// Gives each empty cluster the row that is farthest from its centre, in the sums only: the next
// assignment goes on from the labels that it gave. Returns whether any row moved.
bool refill(const Context& context, const KMeansRows& rows, std::span<const double> weights,
            const KMeansFit& fit, ClusterSums& sums) {
  const std::span<const double> centres = fit.centres;
  std::vector<int64_t> counts = sums.counts();
  Buffer<int32_t> labels = fit.assignment.labels;
  const Buffer<double> residuals = rows.residuals(context, centres, labels.data());
  // A centre that is the mean of equal rows may miss them by its rounding.
  std::vector<double> rounding(counts.size(), 0.0);
  for (size_t at = 0; at < centres.size(); ++at) {
    const double size = std::abs(centres[at]) + std::abs(rows.origin()[at % rows.columns()]);
    rounding[at / rows.columns()] += 0x1p-96 * size * size;
  }
  // Each row is nearer than the last, as one that is just as far is likely a copy of it.
  double last = kInfinity;
  for (size_t c = 0; c < counts.size(); ++c) {
    if (counts[c] > 0) continue;
    context.checkpoint();
    size_t farthest = 0;
    double most = 0;
    for (size_t row = 0; row < rows.size(); ++row) {
      if (residuals[row] <= most || residuals[row] >= last) continue;
      const bool may_move = residuals[row] > rounding[labels[row]] && counts[labels[row]] > 1;
      if (!may_move || (!weights.empty() && weights[row] == 0)) continue;
      farthest = row;
      most = residuals[row];
    }
    if (most == 0) break;
    --counts[std::exchange(labels[farthest], static_cast<int32_t>(c))];
    ++counts[c];
    last = most;
  }
  return sums.update(context, labels.data());
}

KMeansFit lloyd(const Context& context, KMeansRows& rows, std::span<const double> weights,
                const KMeansOptions& options, std::vector<double> centres, double tolerance) {
  const size_t d = rows.columns();
  KMeansFit fit{std::move(centres), {Buffer<int32_t>(rows.size())}};
  int32_t* labels = fit.assignment.labels.data();
  ClusterSums sums(rows, weights, options.k);
  std::vector<double> moves;
  bool has_settled = false;
  for (;;) {
    rows.assign(context, fit.centres, moves, labels);
    const bool has_changed = sums.update(context, labels);
    const std::vector<int64_t> counts = sums.counts();
    const bool is_full = std::find(counts.begin(), counts.end(), 0) == counts.end();
    fit.converged = !has_changed || (has_settled && is_full);
    if (fit.iterations == options.max_iter || (has_settled && is_full)) break;
    ++fit.iterations;
    context.advance();
    const bool has_refilled = !is_full && refill(context, rows, weights, fit, sums);
    if (!has_changed && !has_refilled) break;

    std::vector<double> moved = sums.means(context, fit.centres).centres;
    moves.resize(options.k);
    double total = 0;
    for (size_t c = 0; c < options.k; ++c) {
      const double squared = squared_distance(&moved[c * d], &fit.centres[c * d], d);
      moves[c] = std::sqrt(squared);
      total += squared;
    }
    fit.centres.swap(moved);
    has_settled = total <= tolerance;
    if (!options.skips_rows) moves.clear();
  }
  fit.assignment.inertia = weighted_sum(rows.residuals(context, fit.centres, labels), weights);
  return fit;
}

void check_sizes(const KMeansRows& rows, std::span<const double> weights, size_t n_values) {
  require(weights.empty() || weights.size() == rows.size(), "expected one weight a row");
  require(n_values > 0 && n_values % rows.columns() == 0,
          "the centres and the rows differ in width");
}

}  // namespace

double squared_distance(const double* a, const double* b, size_t n) {
  double sum = 0;
  for (size_t j = 0; j < n; ++j) sum += (a[j] - b[j]) * (a[j] - b[j]);
  return sum;
}

double mean_variance(const Context& context, const KMeansRows& rows,
                     std::span<const double> weights) {
  const Buffer<int32_t> labels(rows.size(), 0);
  ClusterSums sums(rows, weights, 1);
  sums.update(context, labels.data());
  const Means mean = sums.means(context, rows.origin());
  const double total = weighted_sum(rows.residuals(context, mean.centres, labels.data()), weights);
  return total / (mean.weights[0] * static_cast<double>(rows.columns()));
}

std::vector<double> first_centres(const Context& context, KMeansRows& rows,
                                  std::span<const double> weights, const KMeansOptions& options,
                                  size_t restart) {
  check_sizes(rows, weights, options.k * rows.columns());
  if (options.start == Start::kGiven) {
    require(options.given.size() == options.k * rows.columns(),
            "the given centres have the wrong shape");
    return {options.given.begin(), options.given.end()};
  }
  require(options.k <= rows.size(), "there are fewer rows than clusters");
  Random random(options.seed, restart);
  return options.start == Start::kRandom
             ? random_centres(rows, weights, options.k, random)
             : spread_centres(context, rows, weights, options.k, random);
}

KMeansFit fit_kmeans(const Context& context, KMeansRows& rows, std::span<const double> weights,
                     const KMeansOptions& options) {
  check_sizes(rows, weights, options.k * rows.columns());
  const double tolerance =
      options.tol > 0 ? options.tol * mean_variance(context, rows, weights) : 0;
  KMeansFit best;
  for (size_t restart = 0; restart < std::max<size_t>(options.restarts, 1); ++restart) {
    std::vector<double> centres = first_centres(context, rows, weights, options, restart);
    KMeansFit fit = lloyd(context, rows, weights, options, std::move(centres), tolerance);
    if (restart == 0 || fit.assignment.inertia < best.assignment.inertia) best = std::move(fit);
  }
  return best;
}

Assignment assign(const Context& context, KMeansRows& rows, std::span<const double> weights,
                  std::span<const double> centres) {
  check_sizes(rows, weights, centres.size());
  Assignment result{Buffer<int32_t>(rows.size())};
  rows.assign(context, centres, {}, result.labels.data());
  result.inertia = weighted_sum(rows.residuals(context, centres, result.labels.data()), weights);
  return result;
}

Step kmeans_step(const Context& context, KMeansRows& rows, std::span<const double> weights,
                 std::span<const double> centres) {
  Assignment assignment = assign(context, rows, weights, centres);
  ClusterSums sums(rows, weights, centres.size() / rows.columns());
  sums.update(context, assignment.labels.data());
  return {sums.means(context, centres), std::move(assignment)};
}

}  // namespace classica::cluster
