#pragma once

#include <memory>

#include "core/distance/grid.h"
#include "core/neighbors/search.h"

namespace classica::neighbors {

// Compares blocks of queries with all the points, which must outlive it. Euclidean searches go
// through the grid's screen; a query that the grid is too coarse for is measured exactly.
class BruteForce {
 public:
  BruteForce(const Context& context, PointsView points, double p);

  void search(const Context& context, PointsView queries, const Request& request,
              const Sink& sink) const;

 private:
  struct Job {
    const Context& context;
    PointsView queries;
    const Request& request;
    const Sink& sink;
  };

  // Returns the queries that it gave up on.
  std::vector<int32_t> search_on_grid(const Job& job, std::span<const int32_t> block) const;
  void search_exactly(const Job& job, std::span<const int32_t> block) const;

  PointsView points_;
  double p_;
  std::unique_ptr<Grid> grid_;
  std::unique_ptr<GridPanels> placed_;
};

}  // namespace classica::neighbors
