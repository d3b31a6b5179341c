#include <bit>
#include <numeric>
#include <optional>

#include "core/cluster/kmeans_rows.h"
#include "core/cluster/nearest_centres.h"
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

constexpr size_t kGroup = kPanelGroup<Pair>, kWidth = kPanelWidth<Pair>;

class Scratch {
 public:
  CentreScratch sized(size_t k, size_t columns) {
    const size_t n = round_up(k, kWidth);
    int32_t* lists = room_for(lists_, 4 * n + 2 * CentreScratch::kQueue);
    listed_rows_.resize(n);
    near_rows_.resize(n + 1);
    return {lists,
            lists + n,
            lists + 2 * n,
            lists + 3 * n,
            listed_rows_.data(),
            near_rows_.data(),
            room_for(scores_, n * kGroup),
            room_for(leads_, n * kWidth),
            room_for(exact_, columns * kGroup)};
  }

 private:
  Buffer<int32_t> lists_, scores_;
  std::vector<const Pair*> listed_rows_;
  std::vector<const double*> near_rows_;
  Buffer<float> leads_;
  Buffer<double> exact_;
};

Buffer<int32_t> padded_order(size_t n) {
  Buffer<int32_t> order(round_up(n, kGroup));
  std::iota(order.begin(), order.end(), 0);
  std::fill(order.begin() + n, order.end(), n - 1);
  return order;
}

class DenseRows : public KMeansRows {
 public:
  DenseRows(const Context& context, PointsView points, Grid grid,
            std::optional<GatheredPoints> owned = {})
      : owned_(std::move(owned)),
        points_(points),
        grid_(std::move(grid)),
        order_(padded_order(points.rows)),
        placed_(context, grid_, points, order_),
        held_(order_.size()) {
    size_ = points.rows;
    origin_.assign(grid_.origin(), grid_.origin() + points.columns);
    for (size_t row = 0; row < size_; ++row) {
      if (placed_.excess[row] > 1e5F * float{Grid::kRadius}) remote_.push_back(row);
    }
    may_have_remote_rows_ = !remote_.empty();
  }

  void assign(const Context& context, std::span<const double> centres,
              std::span<const double> moves, int32_t* labels) override {
    const size_t k = centres.size() / columns(), stride = round_up(k, kWidth);
    require(std::all_of(centres.begin(), centres.end(), [](double x) { return std::isfinite(x); }),
            "The centres are too large for float64. Rescale the columns.");
    const bool uses_bounds = k >= kFewestForBounds && !moves.empty();
    if (uses_bounds && !runners_up_.empty()) group_neighbours(context, k);
    const bool will_group = k >= kFewestForBounds && !is_grouped_;
    runners_up_.resize(will_group ? order_.size() : 0);

    // Blocks grow with the clusters, and so that the bounds take at most 64 bytes a row.
    const size_t tiles = std::max(std::min<size_t>(size() / k / 1024, 4), ceil_div(k, 1024));
    const size_t block = uses_bounds ? tiles * kGroup : 16 * kGroup;
    if (!uses_bounds) bounds_.clear();
    if (uses_bounds && bounds_.empty()) forget_bounds(ceil_div(order_.size(), block), k);
    moves_.assign(stride, 0);
    for (size_t c = 0; c < moves.size(); ++c) {
      moves_[c] = static_cast<float>(std::min(moves[c] * grid_.scale() * (1 + 1e-6) + 0.01, 1e6));
    }

    placed_centres_.load(grid_, {centres.data(), k, columns()}, all_rows(k));
    const PlacedCentres targets{k,
                                centres.data(),
                                placed_centres_.rows.data(),
                                placed_centres_.half_norms.data(),
                                placed_centres_.excess.data(),
                                moves_.data(),
                                static_cast<float>(2 * grid_.slack())};
    const PlacedRows rows{points_,
                          order_.data(),
                          placed_.panels.view(),
                          placed_.half_norms.data(),
                          placed_.excess.data(),
                          held_.data(),
                          will_group ? runners_up_.data() : nullptr,
                          labels};
    const auto label = simd::kernels<NearestCentreKernels>().label;
    scratch_.resize(context.threads());
    const size_t chunk = round_up(kGroup * (k * columns() < 4096 ? 32 : 16), block);
    parallel_chunks(context, order_.size(), chunk, [&](size_t begin, size_t end, int worker) {
      const CentreScratch scratch = scratch_[worker].sized(k, columns());
      if (moves.empty()) std::fill_n(&held_[begin], end - begin, -1);
      float* bounds = uses_bounds ? &bounds_[begin / block * stride] : nullptr;
      label(targets, rows, begin, end, block, bounds, scratch);
    });
  }

  Buffer<double> residuals(const Context& context, std::span<const double> centres,
                           const int32_t* labels) const override {
    Buffer<double> out(size());
    parallel_chunks(context, size(), rows_per_task(columns()), [&](size_t begin, size_t end, int) {
      kernels_.residuals(points_.slice(begin, end), centres.data(), labels + begin, &out[begin]);
    });
    return out;
  }

  void transfer(std::span<const Transfer> transfers, double* sums, size_t stride) const override {
    kernels_.transfer(points_, grid_.origin(), transfers.data(), transfers.size(), sums, stride);
  }

  bool is_remote(size_t row) const override {
    return std::binary_search(remote_.begin(), remote_.end(), row);
  }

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
  // With fewer centres, comparing them all costs less than the bounds would.
  static constexpr size_t kFewestForBounds = 16;

  // Sorts the rows by their two nearest centres, so that those of a block lie close together.
  void group_neighbours(const Context& context, size_t k) {
    const size_t cells =
        std::bit_floor(std::clamp<size_t>(size() / k, 1, std::min<size_t>(2 * k, 256)));
    const auto key = [&](size_t row) {
      return held_[row] * cells + (runners_up_[row] & (cells - 1));
    };
    std::vector<int32_t> starts(k * cells + 1, 0);
    for (size_t row = 0; row < size(); ++row) ++starts[key(row) + 1];
    std::partial_sum(starts.begin(), starts.end(), starts.begin());
    for (size_t row = 0; row < size(); ++row)
      order_[starts[key(row)]++] = static_cast<int32_t>(row);
    std::fill(order_.begin() + size(), order_.end(), order_[size() - 1]);
    for (size_t c = 0, first = 0; c < k; first = starts[++c * cells - 1]) {
      std::fill(held_.begin() + first, held_.begin() + starts[(c + 1) * cells - 1], c);
    }
    std::fill(held_.begin() + size(), held_.end(), held_[size() - 1]);
    placed_.place(context, grid_, points_, order_);
    is_grouped_ = true;
  }

  void forget_bounds(size_t n_blocks, size_t k) {
    const size_t stride = round_up(k, kWidth);
    bounds_.assign(n_blocks * stride, std::numeric_limits<float>::infinity());
    for (size_t block = 0; block < n_blocks; ++block) std::fill_n(&bounds_[block * stride], k, 0);
  }

  std::optional<GatheredPoints> owned_;
  PointsView points_;
  Grid grid_;
  std::vector<size_t> remote_;
  const CentreKernels& kernels_ = simd::kernels<CentreKernels>();

  // By position, as in PlacedRows.
  Buffer<int32_t> order_;
  GridPanels placed_;
  Buffer<int32_t> held_;
  Buffer<uint8_t> runners_up_;
  bool is_grouped_ = false;

  Buffer<float> bounds_, moves_;
  GridRows placed_centres_;
  std::vector<Scratch> scratch_;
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
