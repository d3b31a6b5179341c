#include "core/neighbors/sparse_index.h"

#include <numeric>

#include "core/neighbors/sparse_pair.h"
#include "core/runtime/errors.h"

namespace classica::neighbors {
namespace {

double norm(const Metric& metric, SparseView<double> rows, size_t row) {
  double sum = 0;
  for (int64_t at = rows.starts[row]; at < rows.starts[row + 1]; ++at) {
    sum = metric.add(sum, rows.values[at]);
  }
  return sum;
}

}  // namespace

SparseIndex::SparseIndex(SparseView<double> points, Metric metric)
    : points_(points), metric_(metric), norms_(points.rows) {
  const auto n_entries = static_cast<size_t>(points.starts[points.rows]);
  const bool is_very_wide = points.columns > 4 * n_entries;
  if (is_very_wide) {
    columns_.assign(points.indices, points.indices + n_entries);
    std::sort(columns_.begin(), columns_.end());
    columns_.erase(std::unique(columns_.begin(), columns_.end()), columns_.end());
  } else {
    columns_.resize(points.columns);
    std::iota(columns_.begin(), columns_.end(), 0);
  }
  const auto place = [&](size_t at) -> size_t {
    if (!is_very_wide) return points.indices[at];
    return std::lower_bound(columns_.begin(), columns_.end(), points.indices[at]) -
           columns_.begin();
  };
  starts_.assign(columns_.size() + 2, 0);
  for (size_t at = 0; at < n_entries; ++at) ++starts_[place(at) + 2];
  std::partial_sum(starts_.begin(), starts_.end(), starts_.begin());
  rows_.resize(n_entries);
  values_.resize(n_entries);
  for (size_t row = 0; row < points.rows; ++row) {
    norms_[row] = norm(metric, points, row);
    for (int64_t at = points.starts[row]; at < points.starts[row + 1]; ++at) {
      const int64_t to = starts_[place(at) + 1]++;
      rows_[to] = static_cast<int32_t>(row);
      values_[to] = points.values[at];
    }
  }
}

void SparseIndex::bound(SparseView<double> queries, size_t query, double* out) const {
  const Metric metric = metric_;
  const double own = norm(metric, queries, query);
  if (metric.p == kInfinity) {
    for (size_t i = 0; i < points_.rows; ++i) out[i] = std::abs(own - norms_[i]);
    return;
  }
  // Start as if no column were shared, less the most that rounding can add, then mend the shared.
  const double rounding = 0x1p-50 * static_cast<double>(points_.columns + 8);
  const double share = 1 - rounding * std::pow(2, metric.p - 1);
  for (size_t i = 0; i < points_.rows; ++i) out[i] = (own + norms_[i]) * share;
  for (int64_t at = queries.starts[query]; at < queries.starts[query + 1]; ++at) {
    const auto found = std::lower_bound(columns_.begin(), columns_.end(), queries.indices[at]);
    if (found == columns_.end() || *found != queries.indices[at]) continue;
    const int64_t* range = &starts_[found - columns_.begin()];
    const double value = queries.values[at], alone = metric.add(0, value);
    for (int64_t entry = range[0]; entry < range[1]; ++entry) {
      const double other = values_[entry];
      out[rows_[entry]] += metric.p == 2 ? -2 * value * other
                                         : metric.add(0, value - other) - metric.add(alone, other);
    }
  }
}

double SparseIndex::reduced(SparseView<double> queries, size_t query, size_t point) const {
  double sum = 0;
  for_each_column(queries, query, points_, point,
                  [&](double x, double y) { sum = metric_.add(sum, x - y); });
  return sum;
}

Search SparseIndex::search(const Context& context, SparseView<double> queries) const {
  require(queries.columns == points_.columns, "the queries and the points differ in width");
  const auto run = [this, &context, queries](const Request& request, const Sink& sink) {
    const size_t n = points_.rows;
    parallel_chunks(context, request.count(queries.rows), 16, [&](size_t begin, size_t end, int) {
      Buffer<double> bounds(n);
      Shortlist list;
      for (size_t i = begin; i < end; ++i) {
        context.checkpoint();
        const int32_t query = request.query(i);
        bound(queries, query, bounds.data());
        double limit = request.limit_of(query);
        if (request.k < n / 4) {  // the k points of the least bounds give a tight limit at once
          list.reset(request.k, kInfinity);
          double least = kInfinity, farthest = 0;
          for (size_t point = 0; point < n; ++point) {
            if (bounds[point] < least) least = list.offer(bounds[point], point);
          }
          const std::span<const Neighbor> first = list.sorted();
          for (const Neighbor& near : first) {
            farthest = std::max(farthest, reduced(queries, query, near.row));
          }
          if (first.size() == request.k) limit = std::min(limit, farthest);
        }
        list.reset(request.k, limit);
        for (size_t point = 0; point < n; ++point) {
          if (!(bounds[point] > limit)) limit = list.offer(reduced(queries, query, point), point);
        }
        sink(query, list.sorted());
      }
      context.advance(static_cast<int64_t>(end - begin));
    });
  };
  return {queries.rows, points_.rows, metric_, run};
}

}  // namespace classica::neighbors
