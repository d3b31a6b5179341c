#pragma once

// What k-means asks of its rows, dense or sparse. Centres are k rows of doubles in C order.

#include <memory>
#include <vector>

#include "core/data/matrix.h"
#include "core/distance/points.h"

namespace classica::cluster {

// Some rows, ready to be compared with each other. Distances are squared.
class Sample {
 public:
  // The most rows that `to_all` takes.
  static constexpr size_t kBatch = 6;

  virtual ~Sample() = default;
  // Sets out[i * stride + j] for each j, where `stride` is the size rounded up to 32.
  virtual void to_all(const Context& context, std::span<const int32_t> some, double* out) const = 0;
  virtual void between(int32_t one, std::span<const int32_t> some, double* out) const = 0;
};

class KMeansRows {
 public:
  virtual ~KMeansRows() = default;

  size_t size() const { return size_; }
  size_t columns() const { return origin_.size(); }
  // Sums are measured from here, which keeps an offset out of their rounding.
  std::span<const double> origin() const { return origin_; }

  // Labels each row with its nearest centre, the first of equals. `moves` is empty, or says how far
  // each centre has moved since the call that gave `labels`; most pairs can then be skipped.
  virtual void assign(const Context& context, std::span<const double> centres,
                      std::span<const double> moves, int32_t* labels) = 0;

  // The squared distance from each row to its centre.
  virtual Buffer<double> residuals(const Context& context, std::span<const double> centres,
                                   const int32_t* labels) const = 0;

  struct Transfer {
    int32_t row, from, to;  // `from` is -1 for a row that is in no sum yet
    double weight;
  };
  // Moves each weight * (row - origin) between two clusters' rows of `sums`, which are `stride`
  // apart and start on cache lines.
  virtual void transfer(std::span<const Transfer> transfers, double* sums, size_t stride) const = 0;

  // Whether a row is so far out that taking it from a sum would leave mostly rounding.
  virtual bool is_remote(size_t row) const = 0;
  bool may_have_remote_rows() const { return may_have_remote_rows_; }

  virtual void read(size_t row, double* out) const = 0;
  virtual std::unique_ptr<Sample> sample(const Context& context,
                                         std::span<const int32_t> rows) const = 0;
  virtual std::unique_ptr<KMeansRows> take(const Context& context,
                                           std::span<const int32_t> rows) const = 0;

 protected:
  size_t size_ = 0;
  std::vector<double> origin_;
  bool may_have_remote_rows_ = true;
};

// The rows must be finite, and outlive the result.
std::unique_ptr<KMeansRows> kmeans_rows(const Context& context, PointsView points);
std::unique_ptr<KMeansRows> kmeans_rows(const Context& context, SparseView<double> points);

// The distance from each row to each centre. Dense rows have pairwise_distances.
Buffer<double> distances_to_centres(const Context& context, SparseView<double> points,
                                    std::span<const double> centres);

struct CentreKernels {
  void (*residuals)(PointsView points, const double* centres, const int32_t* labels, double* out);
  void (*transfer)(PointsView points, const double* origin, const KMeansRows::Transfer* transfers,
                   size_t n, double* sums, size_t stride);
  // Lists the rows from `begin` to `end` whose labels differ, and returns their number.
  size_t (*find_changes)(const int32_t* before, const int32_t* after, size_t begin, size_t end,
                         int32_t* rows);
};

}  // namespace classica::cluster
