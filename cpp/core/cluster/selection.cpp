#include "core/cluster/selection.h"

namespace classica::cluster {
namespace {

// Marks the clusters that are wanted unless one above them is.
std::vector<bool> choose(std::span<const Cluster> clusters, const SelectionOptions& options) {
  const size_t n = clusters.size();
  std::vector<std::vector<double>> offered(n);  // the best stability under each child
  std::vector<bool> wanted(n);
  for (size_t c = n; c-- > 0;) {
    std::sort(offered[c].begin(), offered[c].end());  // for a sum that ignores the rows' order
    const double below = std::accumulate(offered[c].begin(), offered[c].end(), 0.0);
    const bool may_win = clusters[c].weight <= options.max_cluster_size;
    wanted[c] = may_win && (options.leaves ? offered[c].empty() : clusters[c].stability >= below);
    if (c > 0) offered[clusters[c].parent].push_back(wanted[c] ? clusters[c].stability : below);
  }
  wanted[0] = wanted[0] && options.allow_single_cluster;

  // Malzer and Baum (2020): a cluster that is born too close gives way to its parent.
  for (size_t c = n; c-- > 1 && options.epsilon > 0;) {
    const int32_t parent = clusters[c].parent;
    const bool is_too_close = 1 / clusters[c].birth < options.epsilon;
    if (wanted[c] && is_too_close && (parent > 0 || options.allow_single_cluster)) {
      wanted[parent] = true;
    }
  }
  return wanted;
}

}  // namespace

Selection select_clusters(const CondensedTree& tree, std::span<const double> weights,
                          const SelectionOptions& options) {
  const std::vector<Cluster>& clusters = tree.clusters;
  const std::vector<bool> wanted = choose(clusters, options);
  std::vector<int32_t> owner(clusters.size());
  std::vector<double> deepest(clusters.size());
  for (size_t c = 0; c < clusters.size(); ++c) {
    const int32_t above = c > 0 ? owner[clusters[c].parent] : -1;
    owner[c] = above < 0 && wanted[c] ? static_cast<int32_t>(c) : above;
    deepest[c] = clusters[c].death;
  }
  for (size_t c = clusters.size(); c-- > 1;) {
    deepest[clusters[c].parent] = std::max(deepest[clusters[c].parent], deepest[c]);
  }
  // The root holds every row, so as the only cluster it keeps those that last.
  const double root_entry = options.epsilon > 0 ? 1 / options.epsilon : clusters[0].death;
  const auto owner_of = [&](size_t row) {
    const int32_t cluster = owner[tree.cluster_of_row[row]];
    return cluster == 0 && tree.level_of_row[row] < root_entry ? -1 : cluster;
  };

  const size_t n = tree.cluster_of_row.size();
  Selection result;
  std::vector<int64_t> label_of(clusters.size(), -1);
  for (size_t row = 0; row < n; ++row) {
    const int32_t c = owner_of(row);
    if (c < 0 || label_of[c] >= 0 || (!weights.empty() && weights[row] == 0)) continue;
    label_of[c] = 0;
    result.clusters.push_back(c);
  }
  std::stable_sort(result.clusters.begin(), result.clusters.end(), [&](int32_t a, int32_t b) {
    return std::pair(clusters[a].weight, clusters[a].stability) >
           std::pair(clusters[b].weight, clusters[b].stability);
  });
  for (const int32_t c : result.clusters) {
    label_of[c] = static_cast<int64_t>(result.persistence.size());
    const double most = clusters[c].weight * deepest[0];
    result.persistence.push_back(most > 0 ? clusters[c].stability / most : 0);
    result.entry_levels.push_back(c > 0 ? std::nextafter(clusters[c].birth, kInfinity)
                                        : root_entry);
  }
  result.labels.resize(n);
  result.probabilities.resize(n);
  result.outlier_scores.resize(n);
  for (size_t row = 0; row < n; ++row) {
    const auto share_of = [&](double most) {
      return most > 0 ? std::min(tree.level_of_row[row] / most, 1.0) : 1;
    };
    const int32_t c = owner_of(row);
    result.labels[row] = c < 0 ? -1 : label_of[c];
    result.probabilities[row] = result.labels[row] < 0 ? 0 : share_of(clusters[c].death);
    result.outlier_scores[row] = 1 - share_of(deepest[tree.cluster_of_row[row]]);
  }
  return result;
}

}  // namespace classica::cluster
