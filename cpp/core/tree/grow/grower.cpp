#include "core/tree/grow/grower.h"

#include <algorithm>
#include <array>
#include <mutex>
#include <queue>
#include <utility>

#include "core/runtime/parallel.h"
#include "core/tree/grow/splitter.h"

namespace classica::tree {
namespace {

// A leaf that may yet be split. Its seed follows from its path, not from the order of the work.
struct Bud {
  uint32_t node, depth;
  uint64_t seed;
  FeatureSet constant = {};
};

std::array<Bud, 2> children_of(Bud bud, uint32_t left) {
  return {Bud{left, bud.depth + 1, mix_bits(bud.seed + 1), bud.constant},
          Bud{left + 1, bud.depth + 1, mix_bits(bud.seed + 2), bud.constant}};
}

class Grower {
 public:
  Grower(const Context& context, const TreeOptions& options, std::span<Sample> samples,
         std::span<Splitter> team)
      : context_(context), options_(options), samples_(samples), team_(team) {}

  void depth_first(Bud root, Splitter& splitter, Draft& draft) const {
    std::vector<Bud> stack{root};
    Split split;
    for (size_t work = 0; !stack.empty();) {
      Bud bud = stack.back();
      stack.pop_back();
      if (bud.depth >= options_.max_depth) continue;
      DraftNode& node = draft.nodes[bud.node];
      work += node.end - node.begin;
      if (work > 4096) {
        context_.checkpoint();
        work = 0;
      }
      const double gain = splitter.find(samples_of(node), bud.seed, bud.constant, split);
      if (gain < 0) continue;
      node.gain = gain;
      const auto [left, right] =
          sprout(bud, splitter.make(split, samples_of(node), node, draft.levels), draft);
      stack.push_back(right);
      stack.push_back(left);
    }
  }

  void best_first(Bud root, Draft& draft) const {
    struct Candidate {
      Bud bud;
      double gain;
      Split split;
      bool operator<(const Candidate& other) const {
        return gain < other.gain || (gain == other.gain && bud.node > other.bud.node);
      }
    };
    std::priority_queue<Candidate> candidates;
    const auto consider = [&](Bud bud) {
      context_.checkpoint();
      if (bud.depth >= options_.max_depth) return;
      Split split;
      const double gain = team_[0].find(samples_of(draft.nodes[bud.node]), bud.seed, bud.constant,
                                        split, helpers());
      if (gain >= 0) candidates.push({bud, gain, std::move(split)});
    };
    consider(root);
    for (size_t n_leaves = 1; n_leaves < options_.max_leaves && !candidates.empty();) {
      const Candidate best = candidates.top();
      candidates.pop();
      DraftNode& node = draft.nodes[best.bud.node];
      node.gain = best.gain;
      const auto children =
          sprout(best.bud, team_[0].make(best.split, samples_of(node), node, draft.levels), draft);
      if (++n_leaves < options_.max_leaves) std::ranges::for_each(children, consider);
    }
  }

  // Splits the large nodes level by level, and returns the buds below them.
  std::vector<Bud> grow_trunk(Bud root, const RankedFeatures& features, Draft& draft) const {
    const size_t branch_size = std::max<size_t>(samples_.size() / 128, 1024);
    std::vector<Bud> level{root}, branches;
    while (!level.empty()) {
      std::vector<Bud> large;
      for (const Bud bud : level) {
        if (bud.depth >= options_.max_depth) continue;
        (samples_of(draft.nodes[bud.node]).size() > branch_size ? large : branches).push_back(bud);
      }
      level = split_level(large, features, draft);
    }
    return branches;
  }

  // Grows the branches side by side. They join the draft in order, each as soon as it can.
  void grow_branches(std::span<const Bud> buds, const RankedFeatures& features,
                     Draft& draft) const {
    std::vector<Draft> branches;
    branches.reserve(buds.size());
    for (const Bud& bud : buds) branches.push_back({{draft.nodes[bud.node]}, {}});
    std::vector<bool> is_grown(buds.size());
    size_t next = 0;
    std::mutex joining;
    parallel_for(context_, buds.size(), [&](size_t k, int worker) {
      Draft branch = std::move(branches[k]);  // away from its neighbours' cache lines
      depth_first({0, buds[k].depth, buds[k].seed, buds[k].constant}, team_[worker], branch);
      const std::lock_guard lock(joining);
      branches[k] = std::move(branch);
      for (is_grown[k] = true; next < buds.size() && is_grown[next]; ++next) {
        draft.graft(buds[next].node, std::exchange(branches[next], {}), features);
      }
    });
  }

 private:
  std::span<Sample> samples_of(const DraftNode& node) const {
    return samples_.subspan(node.begin, node.end - node.begin);
  }

  std::span<Splitter> helpers() const { return team_.size() > 1 ? team_ : std::span<Splitter>(); }

  static std::array<Bud, 2> sprout(Bud bud, size_t n_left, Draft& draft) {
    const auto left = static_cast<uint32_t>(draft.nodes.size());
    DraftNode& node = draft.nodes[bud.node];
    node.left = left;
    const uint32_t begin = node.begin, middle = begin + static_cast<uint32_t>(n_left),
                   end = node.end;
    draft.nodes.emplace_back(begin, middle);
    draft.nodes.emplace_back(middle, end);
    return children_of(bud, left);
  }

  // A node with more than a thread's share of the level gets the whole team; the others, a thread.
  std::vector<Bud> split_level(std::span<Bud> buds, const RankedFeatures& features,
                               Draft& draft) const {
    std::vector<Draft> stumps(buds.size());
    std::vector<size_t> n_left(buds.size());
    const auto split_one = [&](size_t k, Splitter& splitter, std::span<Splitter> team) {
      DraftNode node = draft.nodes[buds[k].node];
      Split split;
      node.gain = splitter.find(samples_of(node), buds[k].seed, buds[k].constant, split, team);
      if (node.gain < 0) return;
      n_left[k] = splitter.make(split, samples_of(node), node, stumps[k].levels);
      stumps[k].nodes = {node};
    };
    const auto size_of = [&](size_t k) { return samples_of(draft.nodes[buds[k].node]).size(); };
    std::vector<size_t> order(buds.size());
    size_t remaining = 0;
    for (size_t k = 0; k < buds.size(); ++k) remaining += size_of(order[k] = k);
    std::ranges::sort(order, std::greater(), size_of);
    size_t n_done = 0;
    for (; n_done < order.size() && 4 * size_of(order[n_done]) * team_.size() > 5 * remaining;
         ++n_done) {
      split_one(order[n_done], team_[0], team_);
      remaining -= size_of(order[n_done]);
    }
    parallel_for(context_, order.size() - n_done,
                 [&](size_t k, int worker) { split_one(order[n_done + k], team_[worker], {}); });

    std::vector<Bud> next;
    for (size_t k = 0; k < buds.size(); ++k) {
      if (n_left[k] == 0) continue;
      sprout({0, 0, 0}, n_left[k], stumps[k]);
      draft.graft(buds[k].node, stumps[k], features);
      for (const Bud child : children_of(buds[k], draft.nodes[buds[k].node].left))
        next.push_back(child);
    }
    return next;
  }

  const Context& context_;
  const TreeOptions& options_;
  std::span<Sample> samples_;
  std::span<Splitter> team_;
};

}  // namespace

void grow_draft(const Context& context, const RankedFeatures& features, const Targets& targets,
                const TreeOptions& options, std::span<Sample> samples, double tree_weight,
                uint64_t seed, bool in_parallel, Draft& draft) {
  std::vector<Splitter> team;
  const auto with_new_team = [&] {
    team.clear();
    const int n_splitters = in_parallel ? context.threads() : 1;
    for (int k = 0; k < n_splitters; ++k)
      team.emplace_back(context, features, targets, options, tree_weight);
    return Grower(context, options, samples, team);
  };

  draft.nodes.assign(1, DraftNode(0, static_cast<uint32_t>(samples.size())));
  draft.levels.clear();
  const Bud root{0, 0, seed};
  if (options.max_leaves) return with_new_team().best_first(root, draft);

  // Room that is never used costs no memory, and spares the copies of a growing vector.
  const size_t most_leaves = size_t{1} << std::min<size_t>(options.max_depth, 24);
  draft.nodes.reserve(2 * std::min(samples.size(), most_leaves));
  const Grower grower = with_new_team();
  if (!in_parallel) return grower.depth_first(root, team[0], draft);
  const std::vector<Bud> buds = grower.grow_trunk(root, features, draft);
  // A new team drops the trunk's scratch memory, which is far more than the branches need.
  with_new_team().grow_branches(buds, features, draft);
}

}  // namespace classica::tree
