#include "core/cluster/hierarchy.h"

#include <algorithm>
#include <utility>

#include "core/runtime/errors.h"

namespace classica::cluster {
namespace {

class Condenser {
 public:
  Condenser(std::span<const Merge> merges, std::span<const double> cores,
            std::span<const double> weights, double min_cluster_size)
      : merges_(merges),
        cores_(cores),
        weights_(weights),
        n_(static_cast<int32_t>(cores.size())),
        enough_(min_cluster_size * (1 - 1e-12)),
        states_(merges.size()) {
    tree_.cluster_of_row.resize(n_);
    tree_.level_of_row.resize(n_);
  }

  CondensedTree run() {
    // Upwards: how many large parts each event joins, counted at the last of its merges.
    for (size_t i = 0; i < merges_.size(); ++i) {
      int32_t large = 0;
      for (const int32_t child : {merges_[i].left, merges_[i].right}) {
        large += continues(child, merges_[i]) ? states_[child - n_].large_parts
                                              : is_large(child, merges_[i]);
      }
      states_[i].large_parts = large;
    }
    open(-1, 0, weight(2 * n_ - 2));
    enter(2 * n_ - 2, 0);
    for (size_t i = merges_.size(); i-- > 0;) {
      if (i + 1 < merges_.size() && merges_[i].distance < merges_[i + 1].distance) end_event();
      const State state = states_[i];
      if (state.large_parts == kFallen) {
        fall(merges_[i].left, state.cluster, state.level);
        fall(merges_[i].right, state.cluster, state.level);
      } else {
        descend(merges_[i], state);
      }
    }
    end_event();
    for (size_t cluster = 0; cluster < leaving_.size(); ++cluster) settle(cluster);
    return std::move(tree_);
  }

 private:
  struct State {
    double level;  // of the merge; or, once it has fallen out, of that
    int32_t cluster;
    int32_t large_parts;  // kFallen once it has fallen out of its cluster
  };
  static constexpr int32_t kFallen = -1;

  double weight(int32_t node) const {
    return node >= n_ ? merges_[node - n_].weight : weights_.empty() ? 1 : weights_[node];
  }

  // Whether a child is a merge of the same event as its parent.
  bool continues(int32_t child, const Merge& parent) const {
    return child >= n_ && merges_[child - n_].distance == parent.distance;
  }

  // A heavy row stands for several equal ones, which part at its core distance.
  bool is_large(int32_t child, const Merge& parent) const {
    return weight(child) >= enough_ && (child >= n_ || cores_[child] < parent.distance);
  }

  int32_t open(int32_t parent, double level, double weight) {
    tree_.clusters.push_back({parent, level, level, weight, 0});
    leaving_.push_back(0);
    return static_cast<int32_t>(tree_.clusters.size() - 1);
  }

  // The weight that leaves at one level is added up first, so that its order cannot matter.
  void leave(int32_t cluster, double level, double weight) {
    if (weight == 0) return;
    if (level != tree_.clusters[cluster].death) settle(cluster);
    tree_.clusters[cluster].death = level;
    leaving_[cluster] += weight;
  }

  void settle(size_t at) {
    Cluster& cluster = tree_.clusters[at];
    cluster.stability += std::exchange(leaving_[at], 0) * (cluster.death - cluster.birth);
  }

  // Makes a node the whole of what is left of a cluster.
  void enter(int32_t node, int32_t cluster) {
    if (node >= n_) {
      states_[node - n_].cluster = cluster;
      states_[node - n_].level = level_at(merges_[node - n_].distance, cluster);
    } else {
      const double level = level_at(cores_[node], cluster);
      leave(cluster, level, weight(node));
      fall(node, cluster, level);
    }
  }

  // A cluster goes on only once all that leaves it at one distance has left.
  void end_event() {
    for (const auto& [node, cluster] : lasting_) enter(node, cluster);
    lasting_.clear();
  }

  double level_at(double distance, int32_t cluster) const {
    if (distance > 0) return std::min(1 / distance, 1e290);
    return tree_.clusters[cluster].death > 0 ? 2 * tree_.clusters[cluster].death : 1;
  }

  void fall(int32_t node, int32_t cluster, double level) {
    if (node >= n_) {
      states_[node - n_] = {level, cluster, kFallen};
    } else {
      tree_.cluster_of_row[node] = cluster;
      tree_.level_of_row[node] = level;
    }
  }

  void descend(const Merge& merge, State state) {
    for (const int32_t child : {merge.left, merge.right}) {
      if (continues(child, merge)) {
        states_[child - n_] = state;
      } else if (!is_large(child, merge)) {
        leave(state.cluster, state.level, weight(child));
        fall(child, state.cluster, state.level);
      } else if (state.large_parts > 1) {
        leave(state.cluster, state.level, weight(child));
        enter(child, open(state.cluster, state.level, weight(child)));
      } else {
        lasting_.push_back({child, state.cluster});
      }
    }
  }

  std::span<const Merge> merges_;
  std::span<const double> cores_, weights_;
  int32_t n_;
  double enough_;
  std::vector<State> states_;
  std::vector<double> leaving_;  // the weight that has left each cluster at its latest level
  std::vector<std::pair<int32_t, int32_t>> lasting_;
  CondensedTree tree_;
};

}  // namespace

std::vector<Merge> link(std::span<const Edge> edges, std::span<const double> weights) {
  const auto n = static_cast<int32_t>(edges.size() + 1);
  require(weights.empty() || weights.size() == edges.size() + 1, "expected one weight a row");
  DisjointSets sets(n);
  std::vector<int32_t> node_of_root(n);
  std::iota(node_of_root.begin(), node_of_root.end(), 0);
  std::vector<Merge> merges;
  merges.reserve(edges.size());
  const auto weight = [&](int32_t node) {
    return node >= n ? merges[node - n].weight : weights.empty() ? 1 : weights[node];
  };
  double distance = 0;
  for (const Edge& edge : edges) {
    require(edge.a >= 0 && edge.a < n && edge.b >= 0 && edge.b < n && edge.length >= distance,
            "the spanning tree's edges are out of range or out of order");
    distance = edge.length;
    const int32_t a = sets.find(edge.a), b = sets.find(edge.b);
    require(a != b, "the spanning tree has a cycle");
    const int32_t left = node_of_root[a], right = node_of_root[b];
    node_of_root[sets.join_roots(a, b)] = n + static_cast<int32_t>(merges.size());
    merges.push_back({left, right, distance, weight(left) + weight(right)});
  }
  return merges;
}

CondensedTree condense(std::span<const Merge> merges, std::span<const double> core_distances,
                       std::span<const double> weights, double min_cluster_size) {
  require(core_distances.size() == merges.size() + 1, "expected one core distance a row");
  return Condenser(merges, core_distances, weights, min_cluster_size).run();
}

}  // namespace classica::cluster
