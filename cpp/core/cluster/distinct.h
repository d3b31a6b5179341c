#pragma once

#include <vector>

#include "core/distance/points.h"

namespace classica::cluster {

struct Distinct {
  std::vector<int32_t> first_rows;  // of each distinct point, ascending
  std::vector<int32_t> point_of_row;
};

Distinct find_distinct(const Context& context, PointsView rows);

}  // namespace classica::cluster
