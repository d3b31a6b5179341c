#include "core/neighbors/brute_force.h"

#include "core/distance/pairwise.h"
#include "core/simd/dispatch.h"

namespace classica::neighbors {
namespace {

// The points that may be among one query's nearest, judged by their distances on the grid.
class Candidates {
 public:
  Candidates(size_t k, double reach, double margin) : k_(k), reach_(reach), margin_(margin) {}

  // Nothing farther than this on the grid is wanted.
  double reach() const { return reach_; }
  size_t size() const { return items_.size(); }

  void offer(int32_t point, int32_t half_square, float excess) {
    const float distance = std::sqrt(2.0F * static_cast<float>(std::max(half_square, 0)));
    if (distance > reach_) return;
    items_.push_back({distance, point});
    const float most = distance + excess;
    if (heap_.size() == k_) {
      if (most >= heap_[0]) return;
      replace_top(most);
    } else {
      heap_.push_back(most);
      if (heap_.size() < k_) return;
      std::make_heap(heap_.begin(), heap_.end());
    }
    reach_ = std::min(reach_, heap_[0] * (1 + 1e-6) + margin_);
  }

  void drop_the_far() {
    std::erase_if(items_, [&](const Item& item) { return item.distance > reach_; });
  }

  void survivors(std::vector<int32_t>& points) {
    drop_the_far();
    points.clear();
    for (const Item& item : items_) points.push_back(item.point);
  }

 private:
  struct Item {
    float distance;
    int32_t point;
  };

  void replace_top(float value) {
    size_t at = 0;
    for (size_t child = 1; child < k_; at = child, child = 2 * child + 1) {
      child += heap_[std::min(child + 1, k_ - 1)] > heap_[child];
      if (heap_[child] <= value) break;
      heap_[at] = heap_[child];
    }
    heap_[at] = value;
  }

  size_t k_;
  double reach_, margin_;
  std::vector<Item> items_;
  std::vector<float> heap_;  // the k least upper bounds, less their common margin
};

}  // namespace

BruteForce::BruteForce(const Context& context, PointsView points, double p)
    : points_(points), p_(p) {
  if (p != 2 || points.columns > Grid::kMostColumns) return;
  grid_ = std::make_unique<Grid>(points);
  placed_ = std::make_unique<GridPanels>(context, *grid_, points);
}

void BruteForce::search(const Context& context, PointsView queries, const Request& request,
                        const Sink& sink) const {
  const size_t n = request.count(queries.rows), threads = context.threads();
  if (n == 0) return;
  // Equal blocks, as many for each thread, that fit the L2 cache. No answer depends on its block.
  const size_t most = std::clamp<size_t>((size_t{1} << 17) / points_.columns, 12, 192);
  const size_t size = round_up(ceil_div(n, round_up(ceil_div(n, most), threads)), 6);
  const Job job{context, queries, request, sink};
  parallel_chunks(context, n, size, [&](size_t begin, size_t end, int) {
    std::vector<int32_t> block;
    for (size_t i = begin; i < end; ++i) block.push_back(request.query(i));
    if (grid_) block = search_on_grid(job, block);
    if (!block.empty()) search_exactly(job, block);
    context.advance(static_cast<int64_t>(end - begin));
  });
}

std::vector<int32_t> BruteForce::search_on_grid(const Job& job,
                                                std::span<const int32_t> block) const {
  constexpr size_t kLongestStep = 512;
  const size_t n = points_.rows, k = job.request.k;
  // Measuring a pair on its own costs about ten times what it does in a block.
  const size_t too_many = 2 * std::min(k, n / 16) + n / 12 + 64;
  GridRows queries;
  queries.load(*grid_, job.queries, block);
  std::vector<Candidates> candidates;
  std::vector<int32_t> terms(block.size()), given_up;
  for (size_t i = 0; i < block.size(); ++i) {
    const double radius = std::sqrt(job.request.limit_of(block[i])) * grid_->scale();
    candidates.emplace_back(k, radius + grid_->slack(), queries.excess[i] + 2 * grid_->slack() + 2);
    terms[i] = Grid::term(queries.half_norms[i], candidates[i].reach());
  }

  // The steps double, so that the reach shrinks before many points have passed.
  Buffer<Hit> hits(block.size() * kLongestStep);
  for (size_t begin = 0, end = 0; begin < n && given_up.size() < block.size(); begin = end) {
    job.context.checkpoint();
    end = std::min(n, begin + std::clamp(begin, kPanelGroup<Pair>, kLongestStep));
    const size_t n_hits = simd::kernels<GridKernels>().screen(
        queries.rows.data(), terms.data(), block.size(), placed_->panels.view(),
        placed_->half_norms.data(), begin, end, hits.data());
    for (const auto [i, point, dot] : std::span(hits).first(n_hits)) {
      if (static_cast<size_t>(point) >= n || terms[i] == Grid::kNever) continue;
      Candidates& own = candidates[i];
      own.offer(point, queries.half_norms[i] + placed_->half_norms[point] - dot,
                placed_->excess[point]);
      terms[i] = Grid::term(queries.half_norms[i], own.reach());
      if (own.size() < 2 * too_many) continue;
      own.drop_the_far();
      if (own.size() < too_many) continue;
      terms[i] = Grid::kNever;
      given_up.push_back(block[i]);
    }
  }

  std::vector<double> query(points_.columns), distances;
  std::vector<int32_t> survivors;
  Shortlist list;
  for (size_t i = 0; i < block.size(); ++i) {
    if (terms[i] == Grid::kNever) continue;
    job.context.checkpoint();
    candidates[i].survivors(survivors);
    distances.resize(survivors.size());
    job.queries.read(block[i], query.data());
    squared_distances(query.data(), points_, survivors.data(), survivors.size(), distances.data());
    list.reset(k, job.request.limit_of(block[i]));
    for (size_t j = 0; j < survivors.size(); ++j) list.offer(distances[j], survivors[j]);
    job.sink(block[i], list.sorted());
  }
  return given_up;
}

void BruteForce::search_exactly(const Job& job, std::span<const int32_t> block) const {
  constexpr size_t kStep = 64;
  RowBlock queries;
  queries.load(job.queries, block);
  std::vector<Shortlist> lists(block.size());
  std::vector<double> limits(block.size());
  for (size_t i = 0; i < block.size(); ++i) {
    limits[i] = job.request.limit_of(block[i]);
    lists[i].reset(job.request.k, limits[i]);
  }
  Panels<double> panels(job.context, kStep, points_.columns, [](size_t, size_t) { return 0; });
  Buffer<double> distances(block.size() * kStep);
  for (size_t begin = 0; begin < points_.rows; begin += kStep) {
    job.context.checkpoint();
    const size_t count = std::min(kStep, points_.rows - begin);
    pack_range(points_, begin, begin + count, panels);
    simd::kernels<PairwiseKernels>().reduced_block(p_, queries.rows(), block.size(), panels.view(),
                                                   0, count, distances.data(), kStep);
    for (size_t i = 0; i < block.size(); ++i) {
      double limit = limits[i];
      for (size_t j = 0; j < count; ++j) {
        const double distance = distances[i * kStep + j];
        if (distance <= limit) limit = lists[i].offer(distance, static_cast<int32_t>(begin + j));
      }
      limits[i] = limit;
    }
  }
  for (size_t i = 0; i < block.size(); ++i) job.sink(block[i], lists[i].sorted());
}

}  // namespace classica::neighbors
