#include "core/tree/grow/bootstrap.h"

#include <cmath>
#include <numeric>

#include "core/runtime/errors.h"
#include "core/runtime/random.h"

namespace classica::tree {
namespace {

// By inversion. A large mean takes the normal approximation, from a sum of twelve uniforms.
uint32_t draw_poisson(double mean, Random& random) {
  if (mean > 64) {
    double normal = -6;
    for (int k = 0; k < 12; ++k) normal += random.uniform();
    return static_cast<uint32_t>(std::llround(mean + std::sqrt(mean) * normal));
  }
  uint32_t count = 0;
  double chance = std::exp(-mean);
  for (double place = random.uniform(); chance > 0 && (place -= chance) >= 0;)
    chance *= mean / ++count;
  return count;
}

}  // namespace

Bootstrap::Bootstrap(const Targets& targets, size_t n_rows, double n_draws, uint64_t seed)
    : targets_(targets), n_rows_(n_rows), n_draws_(n_draws), seed_(mix_bits(~seed)) {
  require(n_draws == 0 || (n_draws >= 1 && n_draws < 0x1p31),
          "a bootstrap sample must have from 1 to 2^31 - 1 rows");
  if (n_draws == 0 || !(targets.repeats || targets.factors)) return;
  expected_draws_.resize(n_rows);
  for (uint32_t row = 0; row < n_rows; ++row) {
    expected_draws_[row] = targets.weight({row, targets.repeats ? targets.repeats[row] : 1, 0});
  }
  const double total = std::accumulate(expected_draws_.begin(), expected_draws_.end(), 0.0);
  require(total > 0 && std::isfinite(total), "the weights must have a positive, finite sum");
  for (double& expected : expected_draws_) expected = expected / total * n_draws;
}

void Bootstrap::draw(size_t tree, Buffer<uint32_t>& draws) const {
  Random random(seed_, tree);
  draws.assign(n_rows_, 0);
  if (n_draws_ == 0) {
    for (size_t row = 0; row < n_rows_; ++row) {
      if (targets_.factors && targets_.factors[row] == 0) continue;
      draws[row] = targets_.repeats ? targets_.repeats[row] : 1;
    }
  } else if (expected_draws_.empty()) {
    const auto n_draws = static_cast<size_t>(n_draws_);
    for (size_t k = 0; k < n_draws; ++k) ++draws[random.below(static_cast<uint32_t>(n_rows_))];
  } else {
    // Independent counts cost the same however large the weights are.
    for (bool empty = true; empty;) {
      for (size_t row = 0; row < n_rows_; ++row) {
        if (expected_draws_[row] > 0) draws[row] = draw_poisson(expected_draws_[row], random);
        empty &= draws[row] == 0;
      }
    }
  }
}

}  // namespace classica::tree
