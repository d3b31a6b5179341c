#include "core/linear/wide_pass.h"

#include <algorithm>

#include "core/runtime/parallel.h"
#include "core/simd/dispatch.h"

namespace classica::linear {
namespace {

constexpr size_t kBandRows = 128;
constexpr size_t kTileValues = 3072;

// Cuts a band of rows into tiles that are long in the direction in which memory runs.
class Strips {
 public:
  explicit Strips(const Design& design)
      : dense_(design.dense()),
        height_(dense_.row_major ? 16 : kBandRows),
        width_(kTileValues / height_) {}

  size_t count() const { return ceil_div(dense_.count, width_); }

  // A strip's memory, if it is one piece that the second cache can hold beside another.
  Upcoming memory_of(size_t strip, size_t rows) const {
    if (strip + 1 >= count() || rows * width_ > 32'000) return {};
    const DenseColumn &first = dense_.columns[strip * width_], &next = (&first)[width_];
    const auto* begin = static_cast<const char*>(first.data);
    const char* end = begin + rows * width_ * (first.is_float32 ? 4 : 8);
    return first.stride == 1 && next.data == end ? Upcoming{begin, end} : Upcoming{};
  }

  // Calls use(tile, its first row within the band, its first dense column).
  template <class Use>
  void for_each_tile(size_t strip, size_t first_row, size_t rows, const Use& use) const {
    alignas(64) double values[kTileValues + kTileValues / 16];
    const size_t column = strip * width_, columns = std::min(width_, dense_.count - column);
    const DenseColumns source{dense_.columns + column, dense_.shift + column, columns,
                              dense_.row_major};
    for (size_t r = 0; r < rows; r += height_) {
      const DenseTile<double> tile{values, std::min(height_, rows - r), columns,
                                   (height_ + 1) * kPanel<double>};
      if (tile.rows < height_) std::ranges::fill(values, 0.0);
      simd::kernels<TileKernels<double>>().load(source, first_row + r, tile);
      use(tile, r, column);
    }
  }

 private:
  DenseColumns dense_;
  size_t height_, width_;
};

// The dense columns' coefficients, with each predictor's padded to `stride`.
Buffer<double> padded_slopes(const Design& design, const Plan& plan, size_t stride) {
  Buffer<double> slopes(plan.n_predictors * stride, 0.0);
  for (size_t k = 0; k < plan.n_predictors; ++k) {
    std::copy_n(plan.coefs + k * design.width() + 1, design.dense_width(), &slopes[k * stride]);
  }
  return slopes;
}

}  // namespace

bool suits_wide_pass(const Design& design, const Plan& plan) {
  const size_t columns = design.dense_width();
  const bool reads_twice = plan.n_predictors > 0 && plan.n_vectors > 0;
  return columns > 512 && !(reads_twice && design.dense().row_major) &&
         design.width() == 1 + columns && plan.n_grams == 0 && plan.transform == Transform::kNone;
}

Sums run_wide_pass(const Context& context, const Design& design, const Plan& plan) {
  const RowKernels& row_kernels = simd::kernels<RowKernels>();
  const Strips strips(design);
  const size_t width = design.width(), stride = round_up(width - 1, kPanel<double>);
  const size_t n_bands = ceil_div(design.rows(), kBandRows), band_size = plan.n_vectors * kTileRows;
  const auto rows_in = [&](size_t band) {
    return std::min(kBandRows, design.rows() - band * kBandRows);
  };

  const Buffer<double> slopes = padded_slopes(design, plan, stride);
  // Without products, the predictors are what shows a NaN in X.
  const bool predicts = plan.n_vectors == 0 || !std::ranges::all_of(slopes, std::logical_not{});
  Buffer<double> vectors(n_bands * band_size, 1.0), totals(n_bands * plan.n_totals, 0.0);
  parallel_for(context, n_bands, [&](size_t band, int) {
    Buffer<double> predictors(plan.n_predictors * kTileRows);
    for (size_t k = 0; k < plan.n_predictors; ++k) {
      std::fill_n(&predictors[k * kTileRows], kBandRows, plan.coefs[k * width]);
    }
    const auto predict = [&](const DenseTile<double>& tile, size_t row, size_t column) {
      Upcoming none;
      row_kernels.add_predictions(tile, slopes.data() + column, stride, plan.n_predictors,
                                  predictors.data() + row, none);
    };
    for (size_t strip = 0; predicts && strip < strips.count(); ++strip) {
      if (strip % 64 == 63) context.checkpoint();
      strips.for_each_tile(strip, band * kBandRows, rows_in(band), predict);
    }
    plan.rule({band * kBandRows, rows_in(band), predictors.data(),
               vectors.data() + band * band_size, nullptr, totals.data() + band * plan.n_totals});
  });

  Buffer<double> products(plan.n_vectors * stride, 0.0);
  parallel_for(context, plan.n_vectors ? strips.count() : 0, [&](size_t strip, int) {
    Upcoming upcoming = strips.memory_of(strip + context.threads(), design.rows());
    for (size_t band = 0; band < n_bands; ++band) {
      if (band % 64 == 63) context.checkpoint();
      const auto multiply = [&](const DenseTile<double>& tile, size_t row, size_t column) {
        simd::kernels<TileKernels<double>>().add_products(tile, &vectors[band * band_size + row],
                                                          plan.n_vectors, &products[column], stride,
                                                          upcoming);
      };
      strips.for_each_tile(strip, band * kBandRows, rows_in(band), multiply);
    }
  });

  Sums sums{Buffer<double>(plan.n_totals, 0.0), Buffer<double>(plan.n_vectors * width, 0.0), {}};
  for (size_t i = 0; i < totals.size(); ++i) sums.totals[i % plan.n_totals] += totals[i];
  for (size_t k = 0; k < plan.n_vectors; ++k) {
    for (size_t band = 0; band < n_bands; ++band) {
      sums.products[k * width] +=
          row_kernels.sum(&vectors[band * band_size + k * kTileRows], rows_in(band));
    }
    std::copy_n(&products[k * stride], width - 1, &sums.products[k * width + 1]);
  }
  return sums;
}

}  // namespace classica::linear
