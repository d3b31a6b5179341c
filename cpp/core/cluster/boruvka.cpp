#include "core/cluster/boruvka.h"

#include <array>
#include <bit>

#include "core/simd/dispatch.h"

namespace classica::cluster {
namespace {

using neighbors::Branch;
using neighbors::kFanOut;

constexpr int32_t kMixed = -1, kNoMembers = -2;
constexpr Edge kNoEdge{-1, -1, kInfinity};

// The shortest edges that one task has found for its components. Tasks don't see each other's, so
// that the tree is the same at any thread count.
class Offers {
 public:
  Offers(const int32_t* components, std::vector<Edge>& out) : components_(components), out_(out) {
    owners_.fill(-1);
  }

  double length(int32_t component) const {
    return owners_[component % kSlots] == component ? edges_[component % kSlots].length : kInfinity;
  }

  void add(const Edge& edge) {
    const int32_t component = components_[edge.a];
    const size_t slot = component % kSlots;
    if (owners_[slot] == component && edges_[slot].length <= edge.length) return;
    if (owners_[slot] != component && owners_[slot] >= 0) out_.push_back(edges_[slot]);
    owners_[slot] = component;
    edges_[slot] = edge;
  }

  void flush() {
    for (size_t slot = 0; slot < kSlots; ++slot) {
      if (owners_[slot] >= 0) out_.push_back(edges_[slot]);
    }
  }

 private:
  static constexpr size_t kSlots = 256;
  const int32_t* components_;
  std::vector<Edge>& out_;
  std::array<int32_t, kSlots> owners_;
  std::array<Edge, kSlots> edges_;
};

class Boruvka {
 public:
  Boruvka(const Context& context, const neighbors::KdTree& tree, PointsView points,
          Density& density)
      : context_(context),
        tree_(tree.view()),
        branches_(tree.branches()),
        points_(points),
        density_(density),
        floors_(density.reach),
        ends_(points.rows, -1),
        components_(points.rows + kPanelGroup<double>),
        branch_reach_(branches_.size(), kInfinity),
        branch_components_(branches_.size(), kMixed) {
    density.reach.resize(components_.size(), kInfinity);
    std::iota(components_.begin(), components_.end(), 0);
    list_leaves(0);
    for (size_t at = branches_.size(); at-- > 0;) {
      const Branch& branch = branches_[at];
      const double* reach =
          branch.node ? &branch_reach_[branch.node * kFanOut] : &density.reach[branch.first];
      const size_t count = branch.node ? kFanOut : branch.count;
      if (count > 0) branch_reach_[at] = *std::min_element(reach, reach + count);
    }
    sizes_.assign(points.rows, 1);
  }

  std::vector<Edge> run() {
    edges_.reserve(points_.rows);
    join_the_densest();
    do {
      best_.assign(sizes_.size(), kNoEdge);
      // Any set of components may choose their edges, so the costliest one never has to.
      largest_ = std::max_element(sizes_.begin(), sizes_.end()) - sizes_.begin();
      gather(1, [&](size_t leaf, Offers& offers, double*) { recall(leaf, offers); });
      label_branches();
      // A sample of the leaves goes first, to give the others short edges to beat.
      const auto search = [&](size_t leaf, Offers& offers, double* row) {
        explore(leaf, offers, row);
      };
      gather(16, search);
      gather(1, search);
    } while (merge());
    return std::move(edges_);
  }

 private:
  void list_leaves(int32_t node) {
    for (size_t at = node * kFanOut; at < (node + 1) * kFanOut; ++at) {
      if (branches_[at].node) list_leaves(branches_[at].node);
      if (!branches_[at].node && branches_[at].count) leaves_.push_back(at);
    }
  }

  // An edge that is as short as any can be belongs to the forest, unless it closes a cycle.
  void join_the_densest() {
    const double least = *std::min_element(floors_.begin(), floors_.end());
    if (least == kInfinity) return;
    DisjointSets sets(points_.rows);
    for (int32_t point = 0; point < static_cast<int32_t>(points_.rows); ++point) {
      if (floors_[point] > least) continue;
      for (const int32_t seed : density_.seeds_of(point)) {
        if (seed < 0) break;
        if (floors_[seed] == least && sets.join(point, seed))
          edges_.push_back({point, seed, least});
      }
    }
    if (!edges_.empty()) relabel(sets);
  }

  // Runs action(leaf, offers, scratch) on every `step`th leaf, and keeps each component's best.
  template <class Action>
  void gather(size_t step, const Action& action) {
    constexpr size_t kLeaves = 64;
    const size_t count = ceil_div(leaves_.size(), step);
    found_.resize(ceil_div(count, kLeaves));
    parallel_chunks(context_, count, kLeaves, [&](size_t begin, size_t end, int) {
      std::vector<Edge> found = std::move(found_[begin / kLeaves]);
      found.clear();
      Offers offers(components_.data(), found);
      std::vector<double> scratch(2 * points_.columns);
      for (size_t i = begin; i < end; ++i) action(leaves_[i * step], offers, scratch.data());
      offers.flush();
      found_[begin / kLeaves] = std::move(found);
    });
    for (const std::vector<Edge>& found : found_) {
      for (const Edge& edge : found) {
        Edge& best = best_[components_[edge.a]];
        if (edge.length < best.length) best = edge;
      }
    }
  }

  // Offers the edges known without a search: a point's last find, or one to a core neighbour.
  void recall(size_t at, Offers& offers) {
    const Branch& leaf = branches_[at];
    const double* reach = density_.reach.data();
    int32_t common = kNoMembers;
    for (int32_t point = leaf.first; point < leaf.first + leaf.count; ++point) {
      if (!density_.is_member(point)) continue;
      const int32_t component = components_[point];
      common = common == kNoMembers || common == component ? component : kMixed;
      if (component == largest_) continue;
      if (ends_[point] >= 0 && components_[ends_[point]] != component) {
        offers.add({point, ends_[point], floors_[point]});
        continue;
      }
      ends_[point] = -1;
      // Seeds inside the component stay inside, so they are dropped.
      const std::span<int32_t> seeds = density_.seeds_of(point);
      size_t kept = 0;
      int32_t end = -1;
      double least = kInfinity;
      for (size_t i = 0; i < seeds.size() && seeds[i] >= 0; ++i) {
        const int32_t seed = seeds[kept] = seeds[i];
        kept += components_[seed] != component;
      }
      for (size_t i = 0; i < kept; ++i) {
        const double other = reach[seeds[i]];
        end ^= (end ^ seeds[i]) & -static_cast<int32_t>(other < least);
        least = std::min(least, other);
      }
      if (kept < seeds.size()) seeds[kept] = -1;
      if (end >= 0) offers.add({point, end, std::max(reach[point], least)});
    }
    branch_components_[at] = common;
  }

  void label_branches() {
    for (size_t at = branches_.size(); at-- > 0;) {
      if (branches_[at].count == 0) branch_components_[at] = kNoMembers;
      if (!branches_[at].node) continue;
      int32_t common = kNoMembers;
      for (const int32_t inner :
           std::span(branch_components_).subspan(branches_[at].node * kFanOut, kFanOut)) {
        if (inner != kNoMembers) common = common == kNoMembers || common == inner ? inner : kMixed;
      }
      branch_components_[at] = common;
    }
  }

  // Searches the tree from each point that might still beat its component's best edge.
  void explore(size_t at, Offers& offers, double* scratch) {
    const Branch& leaf = branches_[at];
    const int32_t common = branch_components_[at];
    if (common == kNoMembers || common == largest_) return;
    const ForestView forest{tree_, density_.reach.data(), components_.data(), branch_reach_.data(),
                            branch_components_.data()};
    const auto to_beat = [&](int32_t component) {
      return std::min(best_[component].length, offers.length(component));
    };
    const auto longest_wanted = [&](double length) {
      return std::min(std::bit_cast<double>(std::bit_cast<uint64_t>(length) - 1), density_.limit);
    };

    const std::span<double> floors(&floors_[leaf.first], leaf.count);
    if (common >= 0) {
      const double length = to_beat(common);
      if (std::count_if(floors.begin(), floors.end(), [&](double x) { return x < length; }) > 2) {
        const size_t d = points_.columns;
        const double* ends = tree_.boxes + at / kFanOut * d * 2 * kFanOut + at % kFanOut;
        for (size_t j = 0; j < 2 * d; ++j) scratch[j % 2 * d + j / 2] = ends[j * kFanOut];
        if (!kernels_.may_leave(forest, scratch, scratch + d, common, longest_wanted(length))) {
          for (double& floor : floors) floor = std::max(floor, length);
          return;
        }
      }
    }
    for (int32_t point = leaf.first; point < leaf.first + leaf.count; ++point) {
      const int32_t component = components_[point];
      const double length = to_beat(component);
      if (floors_[point] >= length || component == largest_) continue;
      points_.read(point, scratch);
      double found = longest_wanted(length);
      ends_[point] = kernels_.shortest_edge(forest, scratch, component, floors_[point], &found);
      floors_[point] = std::min(found, length);
      if (ends_[point] >= 0) offers.add({point, ends_[point], found});
    }
    context_.checkpoint();
  }

  // Edges that tie may close a cycle, and then any one of them can go.
  bool merge() {
    DisjointSets sets(sizes_.size());
    const size_t before = edges_.size();
    for (const Edge& edge : best_) {
      if (edge.a >= 0 && sets.join(components_[edge.a], components_[edge.b]))
        edges_.push_back(edge);
    }
    if (edges_.size() == before) return false;
    context_.advance(static_cast<int64_t>(edges_.size() - before));
    relabel(sets);
    return sizes_.size() > 1;
  }

  void relabel(DisjointSets& sets) {
    std::vector<int32_t> renamed;
    std::vector<int32_t> sizes(sets.number(renamed), 0);
    for (size_t old = 0; old < sizes_.size(); ++old) sizes[renamed[old]] += sizes_[old];
    sizes_.swap(sizes);
    parallel_chunks(context_, points_.rows, 1 << 15, [&](size_t begin, size_t end, int) {
      for (size_t point = begin; point < end; ++point)
        components_[point] = renamed[components_[point]];
    });
  }

  const Context& context_;
  const BoruvkaKernels& kernels_ = simd::kernels<BoruvkaKernels>();
  neighbors::TreeView tree_;
  std::span<const Branch> branches_;
  PointsView points_;
  Density& density_;
  std::vector<size_t> leaves_;  // in the order of their points

  // No edge that leaves a point's component from it is shorter than its floor. If the point has an
  // end that is still outside, the edge to that is exactly as long.
  Buffer<double> floors_;
  Buffer<int32_t> ends_, components_;
  Buffer<double> branch_reach_;
  Buffer<int32_t> branch_components_;

  std::vector<int32_t> sizes_;  // of the components
  int32_t largest_ = -1;
  Buffer<Edge> best_;
  std::vector<std::vector<Edge>> found_;
  std::vector<Edge> edges_;
};

}  // namespace

std::vector<Edge> boruvka(const Context& context, const neighbors::KdTree& tree, PointsView points,
                          Density& density) {
  return Boruvka(context, tree, points, density).run();
}

}  // namespace classica::cluster
