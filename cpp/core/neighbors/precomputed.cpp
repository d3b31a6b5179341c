#include "core/neighbors/precomputed.h"

namespace classica::neighbors {
namespace {

// fill(query, limit, list) offers a query's entries.
template <class Fill>
Search search_rows(const Context& context, size_t n_queries, size_t n_points, Fill fill) {
  const auto run = [&context, n_queries, fill](const Request& request, const Sink& sink) {
    parallel_chunks(context, request.count(n_queries), 64, [&](size_t begin, size_t end, int) {
      Shortlist list;
      for (size_t i = begin; i < end; ++i) {
        const int32_t query = request.query(i);
        list.reset(request.k, request.limit_of(query));
        fill(query, request.limit_of(query), list);
        sink(query, list.sorted());
      }
      context.advance(static_cast<int64_t>(end - begin));
    });
  };
  return {n_queries, n_points, Metric{.p = 1}, run};
}

}  // namespace

Search search_matrix(const Context& context, PointsView distances) {
  const size_t n = distances.columns;
  return search_rows(context, distances.rows, n, [=](size_t query, double limit, Shortlist& list) {
    distances.visit([&](const auto* values) {
      const auto* row = values + query * n;
      for (size_t point = 0; point < n; ++point) {
        if (row[point] <= limit) limit = list.offer(row[point], static_cast<int32_t>(point));
      }
    });
  });
}

Search search_graph(const Context& context, SparseView<double> distances, bool add_self) {
  return search_rows(
      context, distances.rows, distances.columns, [=](int32_t query, double, Shortlist& list) {
        if (add_self) list.offer(0, query);
        for (int64_t at = distances.starts[query]; at < distances.starts[query + 1]; ++at) {
          const int32_t point = distances.indices[at];
          if (!add_self || point != query) list.offer(distances.values[at], point);
        }
      });
}

}  // namespace classica::neighbors
