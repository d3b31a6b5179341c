#include "core/svm/kernel/predict.h"

#include <cmath>
#include <memory>

#include "core/simd/dispatch.h"
#include "core/svm/kernel/block.h"

namespace classica::svm {

int32_t elect(const double* scores, size_t stride, bool break_ties, std::span<Tally> tallies) {
  const size_t n_classes = tallies.size();
  std::fill(tallies.begin(), tallies.end(), Tally{});
  for (size_t a = 0, m = 0; a < n_classes; ++a) {
    for (size_t b = a + 1; b < n_classes; ++b, ++m) {
      const double score = scores[m * stride];
      ++tallies[(score > 0) == (n_classes > 2) ? a : b].first;
      if (!break_ties) continue;
      tallies[a].second += score;
      tallies[b].second -= score;
    }
  }
  return static_cast<int32_t>(std::max_element(tallies.begin(), tallies.end()) - tallies.begin());
}

KernelPredictor::KernelPredictor(const Kernel& kernel, const Rows& vectors,
                                 std::span<const int32_t> support, SparseView<double> multipliers,
                                 const double* intercepts)
    : map_(kernel, vectors.columns, vectors.is_sparse()),
      exact_(map_, vectors, support),
      rough_(map_, vectors, support.first(kernel.kind == KernelKind::kRbf ? support.size() : 0)),
      all_(consecutive(support.size())),
      intercepts_(intercepts, intercepts + multipliers.rows),
      runs_(ceil_div(support.size(), kTileSources)),
      fixed_errors_(machines()),
      query_errors_(machines()) {
  require(multipliers.columns == support.size(), "the multipliers and support vectors disagree");
  // The rounding of one kernel value, which grows as the root of the terms in its dot product. The
  // bound lets every support vector err the same way, at a kernel value of one.
  const double rounding = 0x1p-24 * (2 + std::sqrt(exact_.mean_length()) / 2);
  for (size_t m = 0; m < machines(); ++m) {
    for (int64_t k = multipliers.starts[m]; k < multipliers.starts[m + 1]; ++k) {
      const size_t vector = multipliers.indices[k], term = term_sources_.size();
      std::vector<Run>& runs = runs_[vector / kTileSources];
      if (runs.empty() || runs.back().machine != m) runs.push_back({m, term, term});
      ++runs.back().end;
      term_sources_.push_back(static_cast<uint8_t>(vector % kTileSources));
      exact_factors_.push_back(multipliers.values[k]);
      rough_factors_.push_back(static_cast<float>(multipliers.values[k]));
      if (rough_.size() == 0) continue;
      const double error = rounding * std::abs(multipliers.values[k]) + 1e-30;
      fixed_errors_[m] += error * exact_.sensitivity(vector);
      query_errors_[m] += error;
    }
  }
}

// Calls use(points, scores, stride) for the queries in `which`; the scores are machines by points.
template <class T, class Use>
void KernelPredictor::for_each_chunk(const Context& context, const Points<T>& vectors,
                                     const T* factors, const Rows& queries,
                                     std::span<const int32_t> which, const Use& use) const {
  require(queries.columns == exact_.columns(), "the rows have the wrong number of columns");
  require(map_.kernel.kind != KernelKind::kPrecomputed || !queries.is_sparse(),
          "a precomputed kernel must be dense");
  const auto add_rows = simd::kernels<TileKernels<T>>().add_rows;
  // Sparse support vectors are scattered for each chunk, which many queries repay.
  const size_t chunk = map_.sparse && machines() < 1000 ? 512 : kTileTargets<T>;
  struct Scratch {
    KernelBlock<T> block;
    Buffer<double> scores;
  };
  std::vector<std::unique_ptr<Scratch>> scratch(context.threads());
  parallel_chunks(context, which.size(), chunk, [&](size_t begin, size_t end, int worker) {
    if (!scratch[worker]) scratch[worker].reset(new Scratch{KernelBlock<T>(vectors), {}});
    KernelBlock<T>& block = scratch[worker]->block;
    Buffer<double>& scores = scratch[worker]->scores;
    const Points<T> points(map_, queries, which.subspan(begin, end - begin));
    block.set_targets(points, consecutive(end - begin));
    const size_t stride = block.padded_targets();
    scores.resize(machines() * stride);
    for (size_t m = 0; m < machines(); ++m)
      std::fill_n(&scores[m * stride], stride, intercepts_[m]);
    block.for_each_tile(context, all_, [&](size_t source, size_t target, Tile<T> tile) {
      for (const Run& run : runs_[source / kTileSources]) {
        add_rows(tile.values, &term_sources_[run.begin], factors + run.begin, run.end - run.begin,
                 &scores[run.machine * stride + target]);
      }
    });
    use(points, scores.data(), stride);
  });
}

void KernelPredictor::score(const Context& context, const Rows& queries, double* scores) const {
  const auto write = [&](const Points<double>& points, const double* chunk, size_t stride) {
    for (size_t q = 0; q < points.size(); ++q) {
      double* row = scores + points.row(q) * machines();
      for (size_t m = 0; m < machines(); ++m) row[m] = chunk[m * stride + q];
    }
  };
  for_each_chunk(context, exact_, exact_factors_.data(), queries, consecutive(queries.count),
                 write);
}

void KernelPredictor::classify_roughly(const Context& context, const Rows& queries,
                                       size_t n_classes, int32_t* winners) const {
  const auto count = [&](const Points<float>& points, const double* scores, size_t stride) {
    const size_t n = points.size();
    std::vector<double> sensitivities(n), wins(n_classes * n), losses(n_classes * n);
    for (size_t q = 0; q < n; ++q) sensitivities[q] = points.sensitivity(q);
    for (size_t a = 0, m = 0; a < n_classes; ++a) {
      for (size_t b = a + 1; b < n_classes; ++b, ++m) {
        const double fixed = fixed_errors_[m], factor = query_errors_[m];
        const auto tally = [&](double sign, double* winner, double* loser) {
          for (size_t q = 0; q < n; ++q) {
            const double error = fixed + factor * sensitivities[q];
            const double sure = sign * scores[m * stride + q] > error ? 1 : 0;
            winner[q] += sure;
            loser[q] += sure;
          }
        };
        tally(n_classes == 2 ? -1 : 1, &wins[a * n], &losses[b * n]);
        tally(n_classes == 2 ? 1 : -1, &wins[b * n], &losses[a * n]);
      }
    }
    for (size_t q = 0; q < n; ++q) {
      size_t best = 0, rivals = 0;
      for (size_t c = 1; c < n_classes; ++c) best = wins[c * n + q] > wins[best * n + q] ? c : best;
      for (size_t c = 0; c < n_classes; ++c) {
        const double possible = static_cast<double>(n_classes - 1) - losses[c * n + q];
        rivals += c != best && possible >= wins[best * n + q];
      }
      winners[points.row(q)] = rivals ? -1 : static_cast<int32_t>(best);
    }
  };
  for_each_chunk(context, rough_, rough_factors_.data(), queries, consecutive(queries.count),
                 count);
}

void KernelPredictor::classify(const Context& context, const Rows& queries, size_t n_classes,
                               bool break_ties, int32_t* winners) const {
  require(n_classes * (n_classes - 1) / 2 == machines() && n_classes >= 2,
          "the classes and the machines disagree");
  std::vector<int32_t> unsettled = consecutive(queries.count);
  if (rough_.size() > 0) {
    classify_roughly(context, queries, n_classes, winners);
    std::erase_if(unsettled, [&](int32_t query) { return winners[query] >= 0; });
  }
  const auto count = [&](const Points<double>& points, const double* scores, size_t stride) {
    std::vector<Tally> tallies(n_classes);
    for (size_t q = 0; q < points.size(); ++q) {
      winners[points.row(q)] = elect(scores + q, stride, break_ties, tallies);
    }
  };
  for_each_chunk(context, exact_, exact_factors_.data(), queries, unsettled, count);
}

}  // namespace classica::svm
