// Dense rows for k-means. The grid settles nearly every row, and the rest are measured exactly
// against the centres that it leaves in doubt. Each row keeps the gap between its nearest centre
// and the next, and is skipped until the centres have moved that much (Hamerly 2010).

#include <optional>

#include "core/cluster/kmeans_rows.h"
#include "core/distance/grid.h"
#include "core/distance/pairwise.h"
#include "core/runtime/errors.h"
#include "core/simd/dispatch.h"

namespace classica::cluster {
namespace {

class DenseSample : public Sample {
 public:
  DenseSample(const Context& context, PointsView points, std::span<const int32_t> rows)
      : rows_(context, points, rows), panels_(pack_rows(context, points, rows)) {}

  void to_all(const Context& context, std::span<const int32_t> some, double* out) const override {
    RowBlock block;
    block.load(rows_.view(), some);
    const size_t chunk = rows_per_task(panels_.columns(), 1 << 15);
    parallel_chunks(context, panels_.points(), chunk, [&](size_t begin, size_t end, int) {
      simd::kernels<PairwiseKernels>().reduced_block(2, block.rows(), block.size(), panels_.view(),
                                                     begin, end, out + begin,
                                                     panels_.padded_points());
    });
  }

  void between(int32_t one, std::span<const int32_t> some, double* out) const override {
    std::vector<double> row(panels_.columns());
    rows_.view().read(one, row.data());
    squared_distances(row.data(), rows_.view(), some.data(), some.size(), out);
  }

 private:
  GatheredPoints rows_;
  Panels<double> panels_;
};

class DenseRows : public KMeansRows {
 public:
  DenseRows(const Context& context, PointsView points, Grid grid,
            std::optional<GatheredPoints> owned = {})
      : owned_(std::move(owned)),
        points_(points),
        grid_(std::move(grid)),
        placed_(context, grid_, points),
        gaps_(points.rows),
        scratch_(context.threads()) {
    size_ = points.rows;
    origin_.assign(grid_.origin(), grid_.origin() + points.columns);
  }

  void assign(const Context& context, std::span<const double> centres,
              std::span<const double> moves, int32_t* labels) override {
    const size_t k = centres.size() / columns();
    centres_ = centres.data();
    placed_centres_.load(grid_, {centres.data(), k, columns()}, all_rows(k));
    shrinkage_.clear();
    if (!moves.empty()) measure_shrinkage(moves);
    parallel_chunks(context, size(), kChunk, [&](size_t begin, size_t end, int worker) {
      std::unique_ptr<Scratch>& scratch = scratch_[worker];
      if (!scratch) scratch = std::make_unique<Scratch>(grid_.pairs());
      assign_chunk(begin, end, labels, *scratch);
    });
  }

  Buffer<double> residuals(const Context& context, std::span<const double> centres,
                           const int32_t* labels) const override {
    Buffer<double> out(size());
    parallel_chunks(context, size(), rows_per_task(columns()), [&](size_t begin, size_t end, int) {
      measure(points_.slice(begin, end), nullptr, centres.data(), labels + begin, end - begin,
              &out[begin]);
    });
    return out;
  }

  void add(std::span<const Term> terms, double* sums) const override {
    points_.visit([&]<class T>(const T* values) {
      simd::kernels<CentreKernels<T>>().add(values, columns(), grid_.origin(), terms.data(),
                                            terms.size(), sums);
    });
  }

  bool is_remote(size_t row) const override { return placed_.excess[row] > 1e3 * Grid::kRadius; }

  void read(size_t row, double* out) const override { points_.read(row, out); }

  std::unique_ptr<Sample> sample(const Context& context,
                                 std::span<const int32_t> rows) const override {
    return std::make_unique<DenseSample>(context, points_, rows);
  }

  std::unique_ptr<KMeansRows> take(const Context& context,
                                   std::span<const int32_t> rows) const override {
    GatheredPoints copy(context, points_, rows);
    const PointsView view = copy.view();
    return std::make_unique<DenseRows>(context, view, grid_, std::move(copy));
  }

 private:
  static constexpr size_t kChunk = 1024, kGroup = kPanelGroup<Pair>, kGathered = 4 * kGroup;

  struct Scratch {
    explicit Scratch(size_t pairs) : gathered(kGathered, pairs) {}

    GridPanels gathered;
    int32_t stale[kChunk], doubtful[kChunk], nearest[kChunk], terms[kGroup];
    float first[kChunk], second[kChunk], doubtful_reach[kChunk];
    size_t n_doubtful = 0;
    Buffer<Hit> hits;
    std::vector<int32_t> pair_rows, pair_centres;
    std::vector<double> pair_distances;
  };

  static void measure(PointsView points, const int32_t* rows, const double* centres,
                      const int32_t* centre_of, size_t n, double* out) {
    points.visit([&]<class T>(const T* values) {
      simd::kernels<CentreKernels<T>>().distances(values, points.columns, rows, centres, centre_of,
                                                  n, out);
    });
  }

  // A gap shrinks by at most the move of the row's centre and the largest move of another.
  void measure_shrinkage(std::span<const double> moves) {
    const size_t farthest = std::max_element(moves.begin(), moves.end()) - moves.begin();
    double next = 0;
    for (size_t c = 0; c < moves.size(); ++c)
      next = c == farthest ? next : std::max(next, moves[c]);
    for (size_t c = 0; c < moves.size(); ++c) {
      const double most = (moves[c] + (c == farthest ? next : moves[farthest])) * grid_.scale();
      shrinkage_.push_back(static_cast<float>(std::min(most * (1 + 1e-6) + 0.01, 1e6)));
    }
  }

  void assign_chunk(size_t begin, size_t end, int32_t* labels, Scratch& scratch) {
    size_t n_stale = end - begin;
    if (!shrinkage_.empty()) {
      n_stale = 0;
      for (size_t row = begin; row < end; ++row) {
        const float gap = gaps_[row] -= shrinkage_[labels[row]];
        scratch.stale[n_stale] = static_cast<int32_t>(row);
        n_stale += gap <= 0;
      }
    }
    scratch.n_doubtful = 0;
    // Gathering a row costs about as much as comparing it with 24 centres.
    const size_t k = placed_centres_.rows.size();
    if (n_stale * (k + 24) >= (end - begin) * (k + 2)) {
      screen(placed_, begin, end, [](size_t row) { return row; }, labels, scratch);
    } else {
      for (size_t done = 0; done < n_stale; done += kGathered) {
        const std::span rows(scratch.stale + done, std::min(kGathered, n_stale - done));
        scratch.gathered.gather(placed_, rows);
        screen(
            scratch.gathered, 0, rows.size(), [&](size_t i) { return rows[i]; }, labels, scratch);
      }
    }
    for (size_t done = 0; done < scratch.n_doubtful; done += kGroup) {
      settle(done, std::min(kGroup, scratch.n_doubtful - done), labels, scratch);
    }
  }

  template <class RowAt>
  void screen(const GridPanels& points, size_t begin, size_t end, const RowAt& row_at,
              int32_t* labels, Scratch& scratch) {
    const GridRows& centres = placed_centres_;
    kernels_.nearest_two(centres.rows.data(), centres.half_norms.data(), centres.rows.size(),
                         points.panels.view(), points.half_norms.data(), begin, end,
                         scratch.nearest, scratch.first, scratch.second);
    const auto margin = static_cast<float>(2 * grid_.slack());
    size_t n_doubtful = scratch.n_doubtful;
    for (size_t i = 0; i < end - begin; ++i) {
      const size_t row = row_at(begin + i);
      const int32_t label = labels[row] = scratch.nearest[i];
      // A centre that is farther than this on the grid is truly farther than the labelled one.
      const float reach =
          scratch.first[i] + margin + points.excess[begin + i] + centres.excess[label];
      const float gap = gaps_[row] = scratch.second[i] - reach;
      scratch.doubtful[n_doubtful] = static_cast<int32_t>(row);
      scratch.doubtful_reach[n_doubtful] = reach;
      n_doubtful += gap <= 0;
    }
    scratch.n_doubtful = n_doubtful;
  }

  // Measures some doubtful rows exactly against each centre within their reach.
  void settle(size_t first, size_t count, int32_t* labels, Scratch& scratch) const {
    const GridRows& centres = placed_centres_;
    const std::span rows(scratch.doubtful + first, count);
    scratch.gathered.gather(placed_, rows);
    std::fill_n(scratch.terms, kGroup, Grid::kNever);
    for (size_t i = 0; i < count; ++i) {
      scratch.terms[i] =
          Grid::term(scratch.gathered.half_norms[i], scratch.doubtful_reach[first + i]);
    }
    scratch.hits.resize(centres.rows.size() * kGroup);
    const size_t n_hits = kernels_.screen(centres.rows.data(), centres.half_norms.data(),
                                          centres.rows.size(), scratch.gathered.panels.view(),
                                          scratch.terms, 0, count, scratch.hits.data());
    scratch.pair_rows.resize(n_hits);
    scratch.pair_centres.resize(n_hits);
    scratch.pair_distances.resize(n_hits);
    for (size_t i = 0; i < n_hits; ++i) {
      scratch.pair_rows[i] = rows[scratch.hits[i].point];
      scratch.pair_centres[i] = scratch.hits[i].row;
    }
    measure(points_, scratch.pair_rows.data(), centres_, scratch.pair_centres.data(), n_hits,
            scratch.pair_distances.data());
    double least[kGroup];
    std::fill_n(least, kGroup, kInfinity);
    for (size_t i = n_hits; i-- > 0;) {  // a row's centres descend, so the first of equals wins
      const Hit& hit = scratch.hits[i];
      const bool wins = scratch.pair_distances[i] <= least[hit.point];
      least[hit.point] = std::min(least[hit.point], scratch.pair_distances[i]);
      int32_t& label = labels[rows[hit.point]];
      label += wins * (hit.row - label);
    }
  }

  std::optional<GatheredPoints> owned_;
  PointsView points_;
  Grid grid_;
  GridPanels placed_;
  Buffer<float> gaps_;  // in grid units, rounded down
  std::vector<std::unique_ptr<Scratch>> scratch_;
  const GridKernels& kernels_ = simd::kernels<GridKernels>();

  const double* centres_ = nullptr;
  GridRows placed_centres_;
  std::vector<float> shrinkage_;
};

}  // namespace

std::unique_ptr<KMeansRows> kmeans_rows(const Context& context, PointsView points) {
  require(points.rows > 0 && points.rows < INT32_MAX && points.columns > 0,
          "there are no rows, or too many");
  require(points.columns <= Grid::kMostColumns,
          "k-means takes at most 524,288 dense columns. Pass a sparse matrix, or fewer columns.");
  return std::make_unique<DenseRows>(context, points, Grid(points));
}

}  // namespace classica::cluster
