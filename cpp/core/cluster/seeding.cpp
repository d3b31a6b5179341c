#include "core/cluster/seeding.h"

#include <array>
#include <numeric>

#include "core/cluster/kmeans.h"
#include "core/distance/metric.h"
#include "core/runtime/errors.h"

namespace classica::cluster {
namespace {

// With few centres one bad choice costs much, and another attempt little.
constexpr size_t kAttempts = 3, kMostForAttempts = 24;

struct WeightedRows {
  std::vector<int32_t> rows;
  std::vector<double> weights;
};

// Chooses centres among a sample, and knows each point's two nearest.
class Seeder {
 public:
  Seeder(const Context& context, const KMeansRows& rows, WeightedRows points, Random& random)
      : context_(context),
        points_(std::move(points)),
        sample_(rows.sample(context, points_.rows)),
        random_(random),
        n_(points_.rows.size()),
        stride_(round_up(n_, 32)),
        distances_(kBatch * stride_),
        first_(n_, kInfinity),
        second_(n_, kInfinity),
        nearest_(n_, 0),
        next_nearest_(n_, 0),
        near_(n_) {}

  void grow(size_t k) {
    lottery_.fill(n_, [&](size_t i) { return points_.weights[i]; });
    while (centres_.size() < k) {
      draw_candidates();
      std::array<double, kBatch> costs{};
      for (size_t i = 0; i < n_ && !centres_.empty(); ++i) {
        for (size_t c = 0; c < kBatch; ++c) {
          costs[c] += points_.weights[i] * std::min(first_[i], distances_[c * stride_ + i]);
        }
      }
      const size_t best = std::min_element(costs.begin(), costs.end()) - costs.begin();
      centres_.push_back(candidates_[best]);
      admit(centres_.size() - 1, &distances_[best * stride_]);
    }
  }

  void swap_centres(size_t rounds) {
    const size_t k = centres_.size();
    std::vector<double> removal(k), losses(k);
    bool has_changed = true;
    for (size_t round = 0; round < rounds && k > 1 && cost_ > 0; ++round) {
      if (std::exchange(has_changed, false)) {
        std::fill(removal.begin(), removal.end(), 0.0);
        for (size_t i = 0; i < n_; ++i) {
          removal[nearest_[i]] += points_.weights[i] * (second_[i] - first_[i]);
        }
      }
      draw_candidates();
      double best_gain = 1e-9 * cost_;
      size_t best = 0, replaced = 0;
      for (size_t c = 0; c < kBatch; ++c) {
        losses = removal;
        const double gain = weigh(&distances_[c * stride_], losses);
        const size_t cheapest = std::min_element(losses.begin(), losses.end()) - losses.begin();
        if (!(gain - losses[cheapest] > best_gain)) continue;
        best_gain = gain - losses[cheapest];
        best = c;
        replaced = cheapest;
        has_changed = true;
      }
      if (has_changed) replace(replaced, best);
    }
  }

  std::vector<double> centres(const KMeansRows& rows) const {
    std::vector<double> values(centres_.size() * rows.columns());
    for (size_t c = 0; c < centres_.size(); ++c) {
      rows.read(points_.rows[centres_[c]], &values[c * rows.columns()]);
    }
    return values;
  }

 private:
  static constexpr size_t kBatch = Sample::kBatch;

  void draw_candidates() {
    context_.checkpoint();
    for (int32_t& candidate : candidates_) candidate = lottery_.draw(random_);
    sample_->to_all(context_, candidates_, distances_.data());
  }

  // The points that are nearer to a candidate than to their second centre.
  std::span<const int32_t> affected(const double* distances) {
    size_t count = 0;
    for (size_t i = 0; i < n_; ++i) {
      near_[count] = static_cast<int32_t>(i);
      count += distances[i] < second_[i];
    }
    return {near_.data(), count};
  }

  // What adding a candidate saves. It also lowers what the removal of each centre would cost.
  double weigh(const double* distances, std::vector<double>& losses) {
    double gain = 0;
    for (const int32_t i : affected(distances)) {
      const double kept = std::max(first_[i], distances[i]);
      gain += points_.weights[i] * (kept - distances[i]);
      losses[nearest_[i]] -= points_.weights[i] * (second_[i] - kept);
    }
    return gain;
  }

  void offer(size_t i, size_t centre, double distance) {
    if (distance >= second_[i]) return;
    second_[i] = distance;
    next_nearest_[i] = static_cast<int32_t>(centre);
    if (distance >= first_[i]) return;
    std::swap(first_[i], second_[i]);
    std::swap(nearest_[i], next_nearest_[i]);
  }

  void admit(size_t centre, const double* distances) {
    for (const int32_t i : affected(distances)) offer(i, centre, distances[i]);
    lottery_.fill(n_, [&](size_t i) { return points_.weights[i] * first_[i]; });
    cost_ = lottery_.total();
    require(cost_ < kInfinity,
            "The squared distances are too large for float64. Rescale the columns.");
    if (cost_ == 0) lottery_.fill(n_, [&](size_t i) { return points_.weights[i]; });
  }

  void replace(size_t centre, size_t candidate) {
    centres_[centre] = candidates_[candidate];
    double* distances = &distances_[candidate * stride_];
    std::vector<double> to_centres(centres_.size());
    for (size_t i = 0; i < n_; ++i) {
      const auto old = static_cast<int32_t>(centre);
      if (nearest_[i] != old && next_nearest_[i] != old) continue;
      sample_->between(static_cast<int32_t>(i), centres_, to_centres.data());
      first_[i] = second_[i] = distances[i] = kInfinity;
      for (size_t c = 0; c < centres_.size(); ++c) offer(i, c, to_centres[c]);
    }
    admit(centre, distances);
  }

  const Context& context_;
  WeightedRows points_;
  std::unique_ptr<Sample> sample_;
  Random& random_;
  size_t n_, stride_;
  std::array<int32_t, kBatch> candidates_{};
  Buffer<double> distances_;  // from each candidate to each point
  std::vector<int32_t> centres_;
  std::vector<double> first_, second_;
  std::vector<int32_t> nearest_, next_nearest_, near_;
  Lottery lottery_;
  double cost_ = 0;
};

// Draws about `count` rows by weight * importance(row), and weights them to stand for all.
template <class Importance>
WeightedRows thin(size_t n, std::span<const double> weights, size_t count, Random& random,
                  const Importance& importance) {
  Lottery lottery;
  lottery.fill(n,
               [&](size_t row) { return (weights.empty() ? 1 : weights[row]) * importance(row); });
  WeightedRows drawn;
  for (size_t i = 0; i < count; ++i) {
    const int32_t row = lottery.at((static_cast<double>(i) + random.uniform()) / count);
    if (drawn.rows.empty() || drawn.rows.back() != row) {
      drawn.rows.push_back(row);
      drawn.weights.push_back(0);
    }
    drawn.weights.back() += 1 / importance(row);
  }
  return drawn;
}

// Favours the rows that rough centres serve badly, and those of their small clusters.
WeightedRows coreset(const Context& context, KMeansRows& rows, std::span<const double> weights,
                     size_t k, size_t count, Random& random) {
  const size_t n = rows.size();
  Seeder rough(context, rows, thin(n, weights, count / 4, random, [](size_t) { return 1.0; }),
               random);
  rough.grow(k);
  const std::vector<double> centres = rough.centres(rows);
  Buffer<int32_t> labels(n);
  rows.assign(context, centres, {}, labels.data());
  const Buffer<double> residuals = rows.residuals(context, centres, labels.data());
  std::vector<double> shares(k, 0.0);
  double cost = 0;
  for (size_t row = 0; row < n; ++row) {
    const double weight = weights.empty() ? 1 : weights[row];
    shares[labels[row]] += weight;
    cost += weight * residuals[row];
  }
  require(cost < kInfinity,
          "The squared distances are too large for float64. Rescale the columns.");
  for (double& share : shares) share = share > 0 ? 1 / (share * k) : 0;
  const double per_cost = cost > 0 ? 1 / cost : 0;
  return thin(n, weights, count, random,
              [&](size_t row) { return residuals[row] * per_cost + shares[labels[row]]; });
}

}  // namespace

int32_t Lottery::at(double share) const {
  const double mass = std::min(share * total(), std::nextafter(total(), 0.0));
  const size_t found = std::upper_bound(totals_.begin(), totals_.end(), mass) - totals_.begin();
  return static_cast<int32_t>(std::min(found, totals_.size() - 1));
}

std::vector<double> random_centres(const KMeansRows& rows, std::span<const double> weights,
                                   size_t k, Random& random) {
  // The k earliest of exponential clocks that run at the rows' weights.
  std::vector<std::pair<double, int32_t>> clocks(rows.size());
  for (size_t row = 0; row < rows.size(); ++row) {
    const double time = weights.empty() ? random.uniform() : -std::log1p(-random.uniform());
    const double rate = weights.empty() ? 1 : weights[row];
    clocks[row] = {rate > 0 ? time / rate : kInfinity, row};
  }
  std::partial_sort(clocks.begin(), clocks.begin() + k, clocks.end());
  std::vector<double> centres(k * rows.columns());
  for (size_t c = 0; c < k; ++c) rows.read(clocks[c].second, &centres[c * rows.columns()]);
  return centres;
}

std::vector<double> spread_centres(const Context& context, KMeansRows& rows,
                                   std::span<const double> weights, size_t k, Random& random) {
  const size_t count = 1024 + 32 * k;
  WeightedRows points;
  if (rows.size() > 2 * count) points = coreset(context, rows, weights, k, count, random);
  for (size_t row = 0; row < rows.size() && rows.size() <= 2 * count; ++row) {
    if (!weights.empty() && weights[row] == 0) continue;
    points.rows.push_back(static_cast<int32_t>(row));
    points.weights.push_back(weights.empty() ? 1 : weights[row]);
  }
  const auto seed = [&] {
    Seeder seeder(context, rows, points, random);
    seeder.grow(k);
    seeder.swap_centres(k / 2 + 8);
    return seeder.centres(rows);
  };
  if (k == 1 || k > kMostForAttempts || rows.size() <= 2 * count) return seed();

  const std::unique_ptr<KMeansRows> sample = rows.take(context, points.rows);
  const Context quiet(1, [&](int64_t) { context.checkpoint(); });  // no part of the progress
  std::vector<double> best;
  double least = kInfinity;
  for (size_t attempt = 0; attempt < kAttempts; ++attempt) {
    const std::vector<double> start = seed();
    const KMeansOptions options{
        .k = k, .start = Start::kGiven, .given = start, .max_iter = 15, .tol = 0};
    std::vector<double> centres = fit_kmeans(quiet, *sample, points.weights, options).centres;
    const double inertia = assign(context, rows, weights, centres).inertia;
    if (inertia < least) best.swap(centres);
    least = std::min(least, inertia);
  }
  return best;
}

}  // namespace classica::cluster
