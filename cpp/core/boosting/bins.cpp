#include "core/boosting/bins.h"

#include <algorithm>
#include <cmath>
#include <iterator>
#include <numeric>

#include "core/boosting/levels.h"
#include "core/boosting/peers.h"
#include "core/runtime/parallel.h"
#include "core/runtime/random.h"
#include "core/tree/ranker.h"
#include "core/tree/tree.h"

namespace classica::boosting {
namespace {

constexpr size_t kMostSampleRows = 1 << 17, kMostPooledValues = 1 << 12;
constexpr size_t kColumnsAtOnce = 4;  // neighbours in a row-major table share cache lines

// The rows that the edges are learnt from: all, or one from each of many even strata.
struct Sample {
  std::vector<uint32_t> rows;
  std::vector<double> counts;
  double total = 0;
  double rows_each;  // that a sampled row stands for

  explicit Sample(const Examples& examples) {
    const size_t n = examples.size(), size = std::min(n, kMostSampleRows);
    rows_each = static_cast<double>(n) / static_cast<double>(size);
    Random random(0);
    rows.reserve(size);
    counts.reserve(size);
    for (size_t k = 0; k < size; ++k) {
      size_t i = k;
      if (size < n) {
        i = k * n / size;
        i += random.below(static_cast<uint32_t>((k + 1) * n / size - i));
      }
      rows.push_back(static_cast<uint32_t>(examples.row(i)));
      counts.push_back(examples.count(i));
      total += counts.back();
    }
  }
};

class EdgeFinder {
 public:
  std::vector<double> dense(const ColumnView& column, const Sample& sample,
                            const Options& options) {
    values_.resize(sample.rows.size());
    for (size_t k = 0; k < values_.size(); ++k) values_[k] = column[sample.rows[k]];
    count(sample.counts);
    if (options.peers) pool_with(*options.peers, sample.rows_each);
    return edges(options.max_bins);
  }

  // `count_of` gives each row's count in the sample, or 0.
  std::vector<double> sparse(const SparseColumns& table, size_t j, std::span<const double> count_of,
                             double total, size_t max_bins) {
    values_.clear();
    counts_.clear();
    const auto rows = table.rows(j);
    for (size_t k = 0; k < rows.size(); ++k) {
      if (count_of[rows[k]] == 0) continue;
      values_.push_back(table.values(j)[k]);
      counts_.push_back(count_of[rows[k]]);
      total -= counts_.back();
    }
    if (total > 0) {
      values_.push_back(0);
      counts_.push_back(total);
    }
    count(counts_);
    return edges(max_bins);
  }

  bool saw_missing() const { return masses_.back() > 0; }

 private:
  void count(std::span<const double> counts) {
    ranker_.rank(values_);
    masses_.assign(ranker_.distinct.size() + 1, 0);
    for (size_t k = 0; k < counts.size(); ++k) masses_[ranker_.ranks[k]] += counts[k];
  }

  void pool_with(const Peers& peers, double rows_each) {
    std::vector<Weighted> lists[2] = {{}, {{NAN, masses_.back()}}};
    for (size_t k = 0; k < ranker_.distinct.size(); ++k) {
      lists[0].push_back({ranker_.distinct[k], masses_[k] * rows_each});
    }
    pool(&peers, lists, kMostPooledValues);
    values_.clear();
    counts_.clear();
    for (const auto& list : lists) {
      for (const auto& [value, weight] : list) {
        values_.push_back(value);
        counts_.push_back(weight);
      }
    }
    count(counts_);
  }

  std::vector<double> edges(size_t max_bins) const {
    return even_edges(ranker_.distinct, std::span(masses_).first(masses_.size() - 1), max_bins);
  }

  Buffer<double> values_, counts_, masses_;
  tree::Ranker ranker_;
};

}  // namespace

std::vector<double> even_edges(std::span<const double> distinct, std::span<const double> masses,
                               size_t max_bins) {
  // A value that outweighs a bin takes one alone, and the others share the bins that remain.
  const double heavy = std::reduce(masses.begin(), masses.end()) / static_cast<double>(max_bins);
  double light_mass = 0, light_bins = static_cast<double>(max_bins);
  for (const double mass : masses) mass >= heavy ? light_bins -= 1 : light_mass += mass;

  std::vector<double> edges;
  double filled = 0, wanted = light_mass / std::max(light_bins, 1.0);
  for (size_t i = 0; i + 1 < distinct.size() && edges.size() + 1 < max_bins; ++i) {
    filled += masses[i];
    const bool bins_to_spare = distinct.size() - i <= max_bins - edges.size();
    const bool by_heavy = masses[i] >= heavy || masses[i + 1] >= heavy;
    if (!bins_to_spare && !by_heavy && filled + masses[i + 1] / 2 < wanted) continue;
    edges.push_back(tree::threshold_between(distinct[i], distinct[i + 1]));
    if (masses[i] < heavy) {
      light_mass -= filled;
      wanted = light_mass / std::max(light_bins -= 1, 1.0);
    }
    filled = 0;
  }
  return edges;
}

std::vector<Feature> learn_bins(const Context& context, const Examples& examples,
                                const SparseColumns* sparse, const Options& options) {
  const Features& table = *examples.features;
  const Sample sample(examples);
  std::vector<double> count_of(sparse ? table.n_rows : 0);
  for (size_t k = 0; sparse && k < sample.rows.size(); ++k) {
    count_of[sample.rows[k]] = sample.counts[k];
  }

  size_t chunk = sparse ? 64 : std::min(kColumnsAtOnce, 1 + table.n_columns() / 32);
  if (options.peers) chunk = table.n_columns();  // they are called from one thread
  std::vector<std::vector<Feature>> found(ceil_div(table.n_columns(), chunk));
  std::vector<EdgeFinder> finders(context.threads());
  parallel_chunks(context, table.n_columns(), chunk, [&](size_t begin, size_t end, int worker) {
    std::vector<Feature>& features = found[begin / chunk];
    EdgeFinder& finder = finders[worker];
    for (auto j = static_cast<uint32_t>(begin); j < end; ++j) {
      if (table.n_levels[j] > 0) {
        add_level_features(examples, j, options, features);
        continue;
      }
      // Too few entries to fill a leaf.
      if (sparse && !examples.repeats && sparse->rows(j).size() < options.min_rows_leaf) continue;
      Feature feature;
      feature.column = j;
      feature.edges = sparse ? finder.sparse(*sparse, j, count_of, sample.total, options.max_bins)
                             : finder.dense(table.columns[j], sample, options);
      feature.n_bins = static_cast<uint32_t>(feature.edges.size() + 1);
      if (feature.n_bins > 1 || finder.saw_missing()) features.push_back(std::move(feature));
    }
  });

  std::vector<Feature> features;
  for (auto& some : found) std::ranges::move(some, std::back_inserter(features));
  if (features.empty()) {
    Feature& constant = features.emplace_back();
    if (table.n_levels[0] > 0) constant.kind = Feature::Kind::kLevels;
    constant.bin_of_level.resize(table.n_levels[0] + 1);
  }
  return features;
}

}  // namespace classica::boosting
