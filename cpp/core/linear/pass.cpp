#include "core/linear/pass.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include "core/linear/long_rows.h"
#include "core/linear/wide_pass.h"
#include "core/runtime/errors.h"
#include "core/runtime/parallel.h"
#include "core/simd/dispatch.h"

namespace classica::linear {
namespace {

// Where a chunk's sums are in one array. Each row is padded for the kernels, and starts so that
// its first dense column is on a cache line. Of a Gram matrix, the lower triangle is kept, with the
// constant's products in row 0.
struct Layout {
  Layout(const Design& design, const Plan& plan)
      : stride(round_up(design.width() + kPanel<float>, 8)),
        gram_size((design.width() + 8) * stride),
        products(round_up(plan.n_totals + 1, 8) - 1),
        grams(products + plan.n_vectors * stride),
        size(round_up(grams + plan.n_grams * gram_size, 8)) {}

  size_t stride, gram_size, products, grams, size;
};

// A tile stays in the first cache if it can. Wide Gram matrices need taller ones, to spread the
// cost of updating the sums.
size_t tile_height(const Design& design, const Plan& plan) {
  const size_t columns = design.dense_width();
  if (columns <= 8) return design.blocks().empty() ? kTileRows : 128;
  if (columns <= (plan.unit_weights ? 24 : 16)) return 128;
  if (plan.n_grams > 0 && columns > 96) return plan.float32_products ? 192 : 128;
  return columns <= 512 ? 64 : columns <= 1024 ? 32 : columns <= 2048 ? 16 : 8;
}

bool reads_in_place(const Design& design, const Plan& plan) {
  return design.dense().row_major && design.dense_width() >= 64 && plan.n_grams == 0 &&
         plan.n_predictors <= 1 && plan.n_vectors <= 1 && plan.transform == Transform::kNone;
}

// One thread's scratch, and its work on a tile.
template <class T>
class Worker {
 public:
  Worker(const Design& design, const Plan& plan, const Layout& layout, const double* coefs)
      : design_(design),
        plan_(plan),
        layout_(layout),
        coefs_(coefs),
        height_(tile_height(design, plan)),
        columns_(design.dense_width()),
        per_row_((plan.n_predictors + plan.n_vectors + plan.n_grams) * kTileRows, 1.0),
        splines_(design.splines(), 1 + columns_) {
    const size_t panel_stride = (round_up(std::min(height_, design.rows()), 16) + 1) * kPanel<T>;
    const size_t size = in_place_ ? 0 : ceil_div(columns_, kPanel<T>) * panel_stride;
    values_.assign(size * (plan.n_grams > 0 && !plan.unit_weights ? 2 : 1), 0);
    tile_ = {values_.data(), 0, columns_, panel_stride};
    weighted_ = values_.data() + (values_.size() - size);
  }

  void add_rows(const Context& context, size_t begin, size_t end, double* sums) {
    double* predictors = per_row_.data();
    double* vectors = predictors + plan_.n_predictors * kTileRows;
    double* weights = vectors + plan_.n_vectors * kTileRows;
    for (size_t first = begin, step = 0; first < end; first += height_, ++step) {
      if (step % 16 == 15 || layout_.size > 100'000) context.checkpoint();
      const size_t count = tile_.rows = std::min(height_, end - first);
      const double* presence = plan_.presence ? plan_.presence + first : nullptr;
      if (presence && std::all_of(presence, presence + count, std::logical_not{})) continue;
      first_ = first;
      if (columns_ > 0 && !in_place_) kernels_.load(design_.dense(), first, tile_);
      if (has_blocks()) entries_ = reader_.read(design_, first, count);
      splines_.read(first, count);
      if (plan_.transform != Transform::kNone) transform();
      upcoming_ = design_.memory_of(first + height_, height_);
      if constexpr (kExact) predict(predictors);
      plan_.rule({first, count, predictors, vectors, weights, sums});
      // The first weights follow the vectors, and the first Gram matrix follows their products.
      const size_t lead = std::min<size_t>(plan_.n_grams, 1);
      add_products(vectors, plan_.n_vectors + lead, sums + layout_.products, layout_.stride);
      if (plan_.n_grams > 1) {
        add_products(weights + kTileRows, plan_.n_grams - 1,
                     sums + layout_.grams + layout_.gram_size, layout_.gram_size);
      }
      for (size_t g = 0; g < plan_.n_grams; ++g) {
        add_gram(weights + g * kTileRows, sums + layout_.grams + g * layout_.gram_size);
      }
    }
  }

 private:
  static constexpr bool kExact = std::is_same_v<T, double>;

  bool has_blocks() const { return !design_.blocks().empty(); }

  void transform() {
    const auto apply = [kind = plan_.transform](auto x) -> decltype(x) {
      return kind == Transform::kSquare     ? x * x
             : kind == Transform::kAbsolute ? std::abs(x)
                                            : x != 0;
    };
    for (T& value : values_) value = apply(value);
    if (!has_blocks()) return;
    const int64_t first = entries_.starts[0], count = entries_.starts[tile_.rows] - first;
    transformed_.resize(count);
    std::transform(entries_.values + first, entries_.values + first + count, transformed_.data(),
                   apply);
    for (size_t r = 0; r <= tile_.rows; ++r) starts_[r] = entries_.starts[r] - first;
    entries_ = {starts_, entries_.indices + first, transformed_.data()};
  }

  void predict(double* out) {
    const size_t count = plan_.n_predictors, stride = layout_.stride, rows = tile_.rows;
    for (size_t k = 0; k < count; ++k) {
      std::fill_n(out + k * kTileRows, round_up(rows, 8), plan_.coefs[k * design_.width()]);
    }
    if (!coefs_) return;
    splines_.add_predictions(coefs_, stride, count, out);
    if (in_place_) {
      long_rows_.add_predictions(design_.dense(), first_, rows, coefs_ + 1, out);
    } else if (columns_ > 0) {
      row_kernels_.add_predictions(tile_, coefs_ + 1, stride, count, out, upcoming_);
    }
    const auto [starts, indices, values] = entries_;
    for (size_t k = 0; k < count && has_blocks(); ++k) {
      const double* coefs = coefs_ + k * stride + design_.first_block_column();
      for (size_t r = 0; r < rows; ++r) {
        double even = 0, odd = 0;
        int64_t e = starts[r];
        for (; e + 1 < starts[r + 1]; e += 2) {
          even += values[e] * coefs[indices[e]];
          odd += values[e + 1] * coefs[indices[e + 1]];
        }
        if (e < starts[r + 1]) even += values[e] * coefs[indices[e]];
        out[k * kTileRows + r] += even + odd;
      }
    }
  }

  void add_products(const double* vectors, size_t count, double* out, size_t stride) {
    splines_.add_products(vectors, count, out, stride);
    const auto [starts, indices, values] = entries_;
    for (size_t k = 0; k < count; ++k) {
      const double* vector = vectors + k * kTileRows;
      out[k * stride] += row_kernels_.sum(vector, tile_.rows);
      double* sums = out + k * stride + design_.first_block_column();
      for (size_t r = 0; r < tile_.rows && has_blocks(); ++r) {
        const double factor = vector[r];
        for (int64_t e = starts[r]; e < starts[r + 1]; ++e) sums[indices[e]] += factor * values[e];
      }
    }
    if (in_place_) {
      if (count == 0) return;
      long_rows_.add_products(design_.dense(), first_, tile_.rows, vectors, out + 1, upcoming_);
    } else if constexpr (kExact) {
      kernels_.add_products(tile_, vectors, count, out + 1, stride, upcoming_);
    } else if (count > 0) {
      float narrow[kTileRows];
      std::copy_n(vectors, tile_.rows, narrow);
      kernels_.add_products(tile_, narrow, 1, out + 1, stride, upcoming_);
    }
  }

  void add_gram(const double* weights, double* gram) {
    const size_t stride = layout_.stride, first = design_.first_block_column();
    if (!plan_.unit_weights) kernels_.weigh(tile_, weights, weighted_);
    kernels_.add_gram(tile_, weighted_, gram + stride + 1, stride, upcoming_);
    if constexpr (kExact) {
      const DenseTile<double> weighted{weighted_, tile_.rows, columns_, tile_.panel_stride};
      splines_.add_gram(weights, weighted, entries_, first, gram, stride);
      if (!has_blocks()) return;
      row_kernels_.add_crossed(weighted, entries_, gram + first * stride + 1, stride);
      const auto [starts, indices, values] = entries_;
      for (size_t r = 0; r < tile_.rows; ++r) {
        for (int64_t e = starts[r]; e < starts[r + 1]; ++e) {
          const double factor = weights[r] * values[e];
          double* sums = gram + (first + indices[e]) * stride + first;
          for (int64_t f = starts[r]; f <= e; ++f) sums[indices[f]] += factor * values[f];
        }
      }
    }
  }

  const TileKernels<T>& kernels_ = simd::kernels<TileKernels<T>>();
  const RowKernels& row_kernels_ = simd::kernels<RowKernels>();
  const LongRowKernels& long_rows_ = simd::kernels<LongRowKernels>();
  const Design& design_;
  const Plan& plan_;
  const bool in_place_ = reads_in_place(design_, plan_);
  size_t first_ = 0;  // the tile's first row
  const Layout& layout_;
  const double* coefs_;  // padded to the layout's stride; null if only the constant's is not zero
  size_t height_, columns_;
  Buffer<double> per_row_;
  SplineReader splines_;
  Buffer<T> values_;
  DenseTile<T> tile_{};
  T* weighted_;
  EntryReader reader_;
  Entries entries_{};
  int64_t starts_[kTileRows + 1]{};  // with transformed_, the entries after a transform
  Buffer<double> transformed_;
  Upcoming upcoming_;
};

Buffer<double> padded_coefs(const Design& design, const Plan& plan, const Layout& layout) {
  Buffer<double> padded(plan.n_predictors * layout.stride, 0.0);
  bool any = false;
  for (size_t k = 0; k < plan.n_predictors; ++k) {
    const double* coefs = plan.coefs + k * design.width();
    any = any || !std::all_of(coefs + 1, coefs + design.width(), std::logical_not{});
    std::copy_n(coefs, design.width(), padded.data() + k * layout.stride);
  }
  // Without products, the predictors are what shows a NaN in X.
  return any || plan.n_vectors == 0 ? padded : Buffer<double>();
}

// Enough chunks to share out, but each worth far more than clearing and adding its sums.
size_t chunk_height(const Design& design, const Plan& plan, const Layout& layout) {
  const size_t sampled = std::min<size_t>(design.rows(), 64);
  int64_t counts[64] = {};
  for (const auto& block : design.blocks()) block->count(0, sampled, counts);
  double filled = 8 + static_cast<double>(design.dense_width());
  for (const Spline& spline : design.splines()) filled += 8.0 * spline.runs();
  for (size_t r = 0; r < sampled; ++r) filled += 4.0 * counts[r] / sampled;
  const double per_row =
      filled * (1 + plan.n_predictors + plan.n_vectors + plan.n_grams * filled / 16);
  const double chunks = design.rows() * per_row / std::max(1e5, 200.0 * layout.size);
  const bool worth_two = design.rows() * per_row > std::max(2e5, 16.0 * layout.size);
  const size_t count =
      std::bit_floor(static_cast<size_t>(std::clamp(chunks, 1.0 + worth_two, 256.0)));
  return round_up(std::max<size_t>(ceil_div(design.rows(), count), 1), tile_height(design, plan));
}

// Chunks run in waves that fit a small memory budget, and are added in order.
template <class T>
Buffer<double> sum_chunks(const Context& context, const Design& design, const Plan& plan,
                          const Layout& layout) {
  const Buffer<double> coefs = padded_coefs(design, plan, layout);
  const size_t height = chunk_height(design, plan, layout);
  const size_t n_chunks = ceil_div(design.rows(), height);
  const size_t threads = context.threads();
  const size_t wave = std::min(n_chunks, round_up(1 + (1 << 17) / layout.size, threads));
  Buffer<double> total(layout.size, 0.0), partial(n_chunks > 1 ? wave * layout.size : 0);
  std::vector<std::unique_ptr<Worker<T>>> workers(threads);
  for (size_t done = 0; done < n_chunks; done += wave) {
    const size_t count = std::min(wave, n_chunks - done);
    parallel_for(context, count, [&](size_t task, int thread) {
      auto& worker = workers[thread];
      if (!worker) {
        const double* given = coefs.empty() ? nullptr : coefs.data();
        worker = std::make_unique<Worker<T>>(design, plan, layout, given);
      }
      // The first chunk starts the total.
      double* sums = done + task == 0 ? total.data() : partial.data() + task * layout.size;
      if (done + task > 0) std::fill_n(sums, layout.size, 0.0);
      const size_t begin = (done + task) * height;
      worker->add_rows(context, begin, std::min(design.rows(), begin + height), sums);
    });
    parallel_chunks(context, layout.size, 1 << 14, [&](size_t begin, size_t end, int) {
      for (size_t task = done == 0; task < count; ++task) {
        const double* sums = partial.data() + task * layout.size;
        for (size_t i = begin; i < end; ++i) total[i] += sums[i];
      }
    });
  }
  return total;
}

void unpack_gram(const double* packed, size_t stride, size_t width, double* out) {
  constexpr size_t kBand = 32;
  for (size_t j = 0; j < width; ++j) out[j] = out[j * width] = packed[j];
  for (size_t band = 1; band < width; band += kBand) {
    for (size_t i = band; i < width; ++i) {
      for (size_t j = band; j < std::min(band + kBand, i + 1); ++j) {
        out[i * width + j] = out[j * width + i] = packed[i * stride + j];
      }
    }
  }
}

}  // namespace

Sums run_pass(const Context& context, const Design& design, const Plan& plan) {
  if (suits_wide_pass(design, plan) && !reads_in_place(design, plan)) {
    return run_wide_pass(context, design, plan);
  }
  const Layout layout(design, plan);
  const size_t width = design.width();
  require(plan.n_grams == 0 || width < (1 << 17), "too many columns for a Gram matrix");
  const Buffer<double> total = plan.float32_products
                                   ? sum_chunks<float>(context, design, plan, layout)
                                   : sum_chunks<double>(context, design, plan, layout);
  Sums sums{Buffer<double>(plan.n_totals), Buffer<double>(plan.n_vectors * width),
            Buffer<double>(plan.n_grams * width * width)};
  std::copy_n(total.data(), plan.n_totals, sums.totals.data());
  for (size_t k = 0; k < plan.n_vectors; ++k) {
    std::copy_n(&total[layout.products + k * layout.stride], width, &sums.products[k * width]);
  }
  for (size_t g = 0; g < plan.n_grams; ++g) {
    unpack_gram(&total[layout.grams + g * layout.gram_size], layout.stride, width,
                &sums.grams[g * width * width]);
  }
  return sums;
}

Buffer<double> predict(const Context& context, const Design& design, const double* coefs,
                       size_t count) {
  Buffer<double> out(design.rows() * count);
  const auto store = [&](const Rows& rows) {
    for (size_t k = 0; k < count; ++k) {
      for (size_t r = 0; r < rows.count; ++r) {
        out[(rows.first + r) * count + k] = rows.predictors[k * kTileRows + r];
      }
    }
  };
  run_pass(context, design, {.coefs = coefs, .n_predictors = count, .rule = store});
  return out;
}

Sums cross_products(const Context& context, const Design& design, const double* weights,
                    const double* vectors, size_t count, bool with_gram, bool float32_products) {
  const auto copy = [&](const Rows& rows) {
    if (weights && with_gram) std::copy_n(weights + rows.first, rows.count, rows.weights);
    for (size_t k = 0; k < count; ++k) {
      const double* vector = vectors + k * design.rows() + rows.first;
      for (size_t r = 0; r < rows.count; ++r) {
        rows.vectors[k * kTileRows + r] = weights ? weights[rows.first + r] * vector[r] : vector[r];
      }
    }
  };
  return run_pass(context, design,
                  {.n_vectors = count,
                   .n_grams = with_gram,
                   .unit_weights = !weights,
                   .float32_products = float32_products && count == 0 && design.blocks().empty(),
                   .presence = weights,
                   .rule = copy});
}

Sums column_sums(const Context& context, const Design& design, const double* weights,
                 Transform transform) {
  const auto copy = [&](const Rows& rows) {
    if (weights) std::copy_n(weights + rows.first, rows.count, rows.vectors);
  };
  return run_pass(context, design,
                  {.n_vectors = 1, .transform = transform, .presence = weights, .rule = copy});
}

}  // namespace classica::linear
