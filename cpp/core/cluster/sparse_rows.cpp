// Sparse rows for k-means, at a cost in proportion to their entries.

#include "core/cluster/kmeans_rows.h"
#include "core/neighbors/sparse_index.h"
#include "core/runtime/errors.h"

namespace classica::cluster {
namespace {

struct SparseCopy {
  SparseCopy(SparseView<double> source, std::span<const int32_t> rows) : starts{0} {
    for (const int32_t row : rows) {
      const int64_t begin = source.starts[row], end = source.starts[row + 1];
      values.insert(values.end(), source.values + begin, source.values + end);
      indices.insert(indices.end(), source.indices + begin, source.indices + end);
      starts.push_back(static_cast<int64_t>(values.size()));
    }
    view = {values.data(), indices.data(), starts.data(), rows.size(), source.columns};
  }

  std::vector<double> values;
  std::vector<int32_t> indices;
  std::vector<int64_t> starts;
  SparseView<double> view;
};

// Squared distances from sparse rows to dense centres, by expanding the square. Where that cancels
// too many digits, the distance is summed column by column.
class Centres {
 public:
  Centres(std::span<const double> centres, size_t columns)
      : centres_(centres), k_(centres.size() / columns), columns_(columns), norms_(k_, 0.0) {
    for (size_t c = 0; c < k_; ++c) {
      for (const double value : centres.subspan(c * columns, columns)) norms_[c] += value * value;
    }
  }

  size_t size() const { return k_; }

  // Must come before to_all.
  void transpose() {
    by_column_.resize(centres_.size());
    for (size_t j = 0; j < columns_; ++j) {
      for (size_t c = 0; c < k_; ++c) by_column_[j * k_ + c] = centres_[c * columns_ + j];
    }
  }

  void to_all(SparseView<double> rows, size_t row, double* out) const {
    std::fill_n(out, k_, 0.0);
    double norm = 0;
    for (int64_t at = rows.starts[row]; at < rows.starts[row + 1]; ++at) {
      const double value = rows.values[at];
      const double* column = &by_column_[rows.indices[at] * k_];
      for (size_t c = 0; c < k_; ++c) out[c] += value * column[c];
      norm += value * value;
    }
    for (size_t c = 0; c < k_; ++c) out[c] = finish(rows, row, c, norm, out[c]);
  }

  double to_one(SparseView<double> rows, size_t row, size_t c) const {
    double norm = 0, dot = 0;
    for (int64_t at = rows.starts[row]; at < rows.starts[row + 1]; ++at) {
      dot += rows.values[at] * centres_[c * columns_ + rows.indices[at]];
      norm += rows.values[at] * rows.values[at];
    }
    return finish(rows, row, c, norm, dot);
  }

 private:
  double finish(SparseView<double> rows, size_t row, size_t c, double norm, double dot) const {
    const double expanded = norm + norms_[c] - 2 * dot;
    if (expanded >= 1e-4 * (norm + norms_[c])) return expanded;
    double sum = 0;
    int64_t at = rows.starts[row];
    for (size_t j = 0; j < columns_; ++j) {
      const bool is_stored =
          at < rows.starts[row + 1] && static_cast<size_t>(rows.indices[at]) == j;
      const double difference = (is_stored ? rows.values[at++] : 0) - centres_[c * columns_ + j];
      sum += difference * difference;
    }
    return sum;
  }

  std::span<const double> centres_;
  size_t k_, columns_;
  std::vector<double> norms_;
  Buffer<double> by_column_;
};

class SparseSample : public Sample {
 public:
  SparseSample(SparseView<double> points, std::span<const int32_t> rows)
      : rows_(points, rows), index_(rows_.view, Metric{}), norms_(rows.size(), 0.0) {
    for (size_t row = 0; row < rows.size(); ++row) {
      for (int64_t at = rows_.starts[row]; at < rows_.starts[row + 1]; ++at) {
        norms_[row] += rows_.values[at] * rows_.values[at];
      }
    }
  }

  void to_all(const Context& context, std::span<const int32_t> some, double* out) const override {
    const size_t n = rows_.view.rows;
    parallel_for(context, some.size(), [&](size_t i, int) {
      double* distances = out + i * round_up(n, 32);
      index_.bound(rows_.view, some[i], distances);
      for (size_t j = 0; j < n; ++j) {
        if (distances[j] > 1e-4 * (norms_[some[i]] + norms_[j])) continue;
        distances[j] = index_.reduced(rows_.view, some[i], j);
      }
    });
  }

  void between(int32_t one, std::span<const int32_t> some, double* out) const override {
    for (const int32_t other : some) *out++ = index_.reduced(rows_.view, one, other);
  }

 private:
  SparseCopy rows_;
  neighbors::SparseIndex index_;
  std::vector<double> norms_;
};

class SparseRows : public KMeansRows {
 public:
  explicit SparseRows(SparseView<double> points, std::unique_ptr<SparseCopy> owned = {})
      : points_(points), owned_(std::move(owned)) {
    size_ = points.rows;
    origin_.assign(points.columns, 0.0);
    const std::span values(points.values, points.starts[points.rows]);
    std::vector<double> sizes;
    for (size_t at = 0; at < values.size(); at += values.size() / 256 + 1) {
      sizes.push_back(std::abs(values[at]));
    }
    std::sort(sizes.begin(), sizes.end());
    remote_ = sizes.empty() ? 0 : 1e4 * sizes[sizes.size() * 9 / 10];
  }

  void assign(const Context& context, std::span<const double> centres, std::span<const double>,
              int32_t* labels) override {
    Centres targets(centres, columns());
    targets.transpose();
    parallel_chunks(context, size(), 256, [&](size_t begin, size_t end, int) {
      std::vector<double> distances(targets.size());
      for (size_t row = begin; row < end; ++row) {
        targets.to_all(points_, row, distances.data());
        labels[row] = std::min_element(distances.begin(), distances.end()) - distances.begin();
      }
    });
  }

  Buffer<double> residuals(const Context& context, std::span<const double> centres,
                           const int32_t* labels) const override {
    const Centres targets(centres, columns());
    Buffer<double> out(size());
    parallel_chunks(context, size(), 1024, [&](size_t begin, size_t end, int) {
      for (size_t row = begin; row < end; ++row)
        out[row] = targets.to_one(points_, row, labels[row]);
    });
    return out;
  }

  void transfer(std::span<const Transfer> transfers, double* sums, size_t stride) const override {
    for (const auto [row, from, to, weight] : transfers) {
      for (int64_t at = points_.starts[row]; at < points_.starts[row + 1]; ++at) {
        sums[to * stride + points_.indices[at]] += weight * points_.values[at];
        if (from >= 0) sums[from * stride + points_.indices[at]] -= weight * points_.values[at];
      }
    }
  }

  bool is_remote(size_t row) const override {
    return std::any_of(points_.values + points_.starts[row],
                       points_.values + points_.starts[row + 1],
                       [&](double value) { return std::abs(value) > remote_; });
  }

  void read(size_t row, double* out) const override {
    std::fill_n(out, columns(), 0.0);
    for (int64_t at = points_.starts[row]; at < points_.starts[row + 1]; ++at) {
      out[points_.indices[at]] = points_.values[at];
    }
  }

  std::unique_ptr<Sample> sample(const Context&, std::span<const int32_t> rows) const override {
    return std::make_unique<SparseSample>(points_, rows);
  }

  std::unique_ptr<KMeansRows> take(const Context&, std::span<const int32_t> rows) const override {
    auto copy = std::make_unique<SparseCopy>(points_, rows);
    const SparseView<double> view = copy->view;
    return std::make_unique<SparseRows>(view, std::move(copy));
  }

 private:
  SparseView<double> points_;
  std::unique_ptr<SparseCopy> owned_;
  double remote_;
};

}  // namespace

std::unique_ptr<KMeansRows> kmeans_rows(const Context&, SparseView<double> points) {
  require(points.rows > 0 && points.rows < INT32_MAX && points.columns > 0,
          "there are no rows, or too many");
  return std::make_unique<SparseRows>(points);
}

Buffer<double> distances_to_centres(const Context& context, SparseView<double> points,
                                    std::span<const double> centres) {
  Centres targets(centres, points.columns);
  targets.transpose();
  const size_t k = targets.size();
  Buffer<double> out(points.rows * k);
  parallel_chunks(context, points.rows, 256, [&](size_t begin, size_t end, int) {
    for (size_t row = begin; row < end; ++row) targets.to_all(points, row, &out[row * k]);
    for (size_t at = begin * k; at < end * k; ++at) out[at] = std::sqrt(out[at]);
  });
  return out;
}

}  // namespace classica::cluster
