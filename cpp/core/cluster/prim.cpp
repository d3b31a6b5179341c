#include "core/cluster/prim.h"

#include <memory>

#include "core/distance/grid.h"
#include "core/distance/pairwise.h"
#include "core/simd/dispatch.h"

namespace classica::cluster {
namespace {

constexpr double kJoined = -1;  // as the length of a point's edge: shorter than any offer

// The points outside the tree, in blocks that each keep their own shortest edge to it.
class Prim {
 public:
  Prim(const Context& context, PointsView points, double p, Density& density)
      : context_(context), points_(points), p_(p), density_(density), scratch_(context.threads()) {
    find_fragments();
    choose_grid();
    for (const int32_t point : members_) shortest_.push_back({-1, point, kInfinity});
    open_ = members_;
    repack();
  }

  std::vector<Edge> run() {
    for (size_t left = members_.size(); left > 0;) {
      size_t next = nearest_[0];
      for (const size_t place : nearest_) next = is_nearer(place, next) ? place : next;
      if (shortest_[next].a >= 0) edges_.push_back(shortest_[next]);

      const auto [begin, end] = run_around(next, 0, open_.size());
      const std::vector<int32_t> fragment(open_.begin() + begin, open_.begin() + end);
      for (size_t place = begin; place < end; ++place) set(place, {-1, -1, kJoined});
      for (size_t block = begin / kBlock; block * kBlock < end; ++block) find_nearest(block);
      left -= fragment.size();
      context_.advance(static_cast<int64_t>(fragment.size()));
      if (left + kBlock < open_.size() * 7 / 8) repack();
      for (size_t first = 0; first < fragment.size() && left > 0; first += kMostRows) {
        reach_from(
            std::span(fragment).subspan(first, std::min(kMostRows, fragment.size() - first)));
      }
    }
    return std::move(edges_);
  }

 private:
  static constexpr size_t kBlock = 512, kMostRows = 48;

  struct Scratch {
    Buffer<Hit> hits;
    Buffer<double> distances;
  };

  // An edge as long as a point's reach is the shortest that it has, so it belongs to the forest.
  void find_fragments() {
    DisjointSets sets(points_.rows);
    for (int32_t point = 0; point < static_cast<int32_t>(points_.rows); ++point) {
      if (!density_.is_member(point)) continue;
      members_.push_back(point);
      const double reach = density_.reach[point];
      for (const int32_t seed : density_.seeds_of(point)) {
        if (seed < 0) break;
        if (density_.reach[seed] > reach) continue;
        if (sets.join(point, seed)) edges_.push_back({point, seed, reach});
        if (reach < density_.limit) break;
      }
    }
    sets.number(fragments_);
    std::stable_sort(members_.begin(), members_.end(),
                     [&](int32_t a, int32_t b) { return fragments_[a] < fragments_[b]; });
  }

  // The grid is of use if it tells apart the distances that matter to nearly all the points.
  void choose_grid() {
    if (p_ != 2 || points_.columns > Grid::kMostColumns) return;
    grid_ = std::make_unique<Grid>(points_);
    const Grid& grid = *grid_;
    const double finest = 16 * grid.slack() / grid.scale();
    const auto is_too_dense = [&](int32_t point) {
      return density_.reach[point] < finest * finest;
    };
    const size_t too_dense = std::count_if(members_.begin(), members_.end(), is_too_dense);
    if (too_dense > members_.size() / 4) grid_.reset();
  }

  void repack() {
    size_t kept = 0;
    for (size_t place = 0; place < open_.size(); ++place) {
      if (shortest_[place].length == kJoined) continue;
      open_[kept] = open_[place];
      shortest_[kept++] = shortest_[place];
    }
    open_.resize(kept);
    shortest_.resize(kept);
    nearest_.resize(ceil_div(kept, kBlock));
    if (kept == 0) return;
    if (grid_) {
      placed_ = std::make_unique<GridPanels>(context_, *grid_, points_, open_);
      terms_ = placed_->half_norms;
    } else {
      panels_ = pack_rows(context_, points_, open_);
    }
    for (size_t place = 0; place < kept; ++place) set(place, shortest_[place]);
    for (size_t block = 0; block < nearest_.size(); ++block) find_nearest(block);
  }

  // The places of one fragment, between `low` and `high`.
  std::pair<size_t, size_t> run_around(size_t place, size_t low, size_t high) const {
    const int32_t fragment = fragments_[open_[place]];
    size_t begin = place, end = place + 1;
    while (begin > low && fragments_[open_[begin - 1]] == fragment) --begin;
    while (end < high && fragments_[open_[end]] == fragment) ++end;
    return {begin, end};
  }

  void set(size_t place, Edge edge) {
    shortest_[place] = edge;
    if (!grid_) return;
    const double radius = std::sqrt(std::clamp(edge.length, 0.0, density_.limit)) * grid_->scale();
    terms_[place] = edge.length <= density_.reach[open_[place]]
                        ? Grid::kNever
                        : Grid::term(placed_->half_norms[place], radius + grid_->slack());
  }

  bool is_nearer(size_t a, size_t b) const {
    const double first = shortest_[a].length, second = shortest_[b].length;
    return first != kJoined && (first < second || second == kJoined);
  }

  void find_nearest(size_t block) {
    size_t nearest = block * kBlock;
    for (size_t place = nearest; place < std::min((block + 1) * kBlock, open_.size()); ++place) {
      if (is_nearer(place, nearest)) nearest = place;
    }
    nearest_[block] = nearest;
  }

  // Only a fragment's shortest edge matters, so a new one raises the bar for all of its points.
  void offer(int32_t from, size_t place, double distance) {
    const int32_t to = open_[place];
    const double length = std::max({distance, density_.reach[from], density_.reach[to]});
    if (length >= shortest_[place].length || length > density_.limit) return;
    const size_t block = place / kBlock;
    const auto [begin, end] =
        run_around(place, block * kBlock, std::min((block + 1) * kBlock, open_.size()));
    for (size_t other = begin; other < end; ++other) set(other, {from, to, length});
    if (is_nearer(place, nearest_[block])) nearest_[block] = place;
  }

  void reach_from(std::span<const int32_t> rows) {
    rows_.load(points_, rows);
    if (grid_) grid_rows_.load(*grid_, points_, rows);
    const size_t blocks_a_task = ceil_div(1024, rows.size() * points_.columns);
    parallel_chunks(context_, open_.size(), kBlock * blocks_a_task,
                    [&](size_t first, size_t last, int worker) {
                      for (size_t begin = first; begin < last; begin += kBlock) {
                        const size_t end = std::min(begin + kBlock, last);
                        if (grid_) screen(rows, begin, end, scratch_[worker].hits);
                        if (!grid_) measure(rows, begin, end, scratch_[worker].distances);
                      }
                    });
  }

  void screen(std::span<const int32_t> rows, size_t begin, size_t end, Buffer<Hit>& hits) {
    hits.resize(kMostRows * kBlock);
    const int32_t* half_norms = grid_rows_.half_norms.data();
    const size_t n_hits = simd::kernels<GridKernels>().screen(
        grid_rows_.rows.data(), half_norms, rows.size(), placed_->panels.view(), terms_.data(),
        begin, end, hits.data());
    const auto margin = [&](const Hit& hit) {
      return int64_t{hit.dot} - half_norms[hit.row] - terms_[hit.point];
    };
    const auto try_hit = [&](const Hit& hit) {
      if (margin(hit) < 0 || density_.reach[rows[hit.row]] >= shortest_[hit.point].length) return;
      double distance;
      squared_distances(rows_.rows()[hit.row], points_, &open_[hit.point], 1, &distance);
      offer(rows[hit.row], hit.point, distance);
    };
    for (const Hit& hit : std::span(hits).first(n_hits)) try_hit(hit);
  }

  void measure(std::span<const int32_t> rows, size_t begin, size_t end, Buffer<double>& distances) {
    distances.resize(kMostRows * kBlock);
    simd::kernels<PairwiseKernels>().reduced_block(p_, rows_.rows(), rows.size(), panels_.view(),
                                                   begin, end, distances.data(), kBlock);
    for (size_t row = 0; row < rows.size(); ++row) {
      for (size_t place = begin; place < end; ++place) {
        const double distance = distances[row * kBlock + place - begin];
        if (distance < shortest_[place].length) offer(rows[row], place, distance);
      }
    }
  }

  const Context& context_;
  PointsView points_;
  double p_;
  Density& density_;
  std::vector<int32_t> members_, fragments_;
  std::vector<Edge> edges_;

  // By place: the points outside the tree, and some that joined since the last repacking.
  std::vector<int32_t> open_;
  std::vector<Edge> shortest_;
  std::vector<size_t> nearest_;  // the best place of each block
  std::unique_ptr<Grid> grid_;
  std::unique_ptr<GridPanels> placed_;
  Buffer<int32_t> terms_;
  Panels<double> panels_;

  RowBlock rows_;
  GridRows grid_rows_;
  std::vector<Scratch> scratch_;
};

}  // namespace

std::vector<Edge> prim(const Context& context, PointsView points, double p, Density& density) {
  return Prim(context, points, p, density).run();
}

std::vector<Edge> prim(const Context& context, const RowDistances& distances,
                       const Density& density) {
  std::vector<Edge> open, edges;  // for each point outside the tree, its shortest edge to it
  for (size_t point = 0; point < density.size(); ++point) {
    if (density.is_member(point)) open.push_back({-1, static_cast<int32_t>(point), kInfinity});
  }
  Buffer<double> row(density.size());
  for (size_t next = 0; !open.empty();) {
    context.checkpoint();
    context.advance();
    const int32_t from = open[next].b;
    if (open[next].a >= 0) edges.push_back(open[next]);
    open[next] = open.back();
    open.pop_back();
    distances.fill(from, row.data());
    next = 0;
    double least = kInfinity;
    for (size_t place = 0; place < open.size(); ++place) {
      Edge& edge = open[place];
      const double floor = std::max(density.reach[from], density.reach[edge.b]);
      double length = std::max(floor, row[edge.b]);
      if (length < edge.length && length <= density.limit) {
        if (distances.exact) length = std::max(floor, distances.exact(from, edge.b));
        if (length < edge.length && length <= density.limit) edge = {from, edge.b, length};
      }
      if (edge.length < least) {
        least = edge.length;
        next = place;
      }
    }
  }
  return edges;
}

std::vector<Edge> kruskal(const Context& context, SparseView<double> graph,
                          const Density& density) {
  std::vector<Edge> edges;
  for (int32_t a = 0; a < static_cast<int32_t>(graph.rows); ++a) {
    for (int64_t at = graph.starts[a]; at < graph.starts[a + 1]; ++at) {
      const int32_t b = graph.indices[at];
      const double length = std::max({graph.values[at], density.reach[a], density.reach[b]});
      if (length <= density.limit && length < kInfinity) edges.push_back({a, b, length});
    }
  }
  sort_edges(context, edges);
  DisjointSets sets(graph.rows);
  std::vector<Edge> forest;
  for (const Edge& edge : edges) {
    if (sets.join(edge.a, edge.b)) forest.push_back(edge);
  }
  return forest;
}

}  // namespace classica::cluster
