#pragma once

#include <cstddef>
#include <vector>

namespace classica::explain {

// The Gauss-Legendre rule on [0, 1]. With n points it is exact up to degree 2n - 1.
struct Quadrature {
  explicit Quadrature(size_t n);

  std::vector<double> points, weights;
};

}  // namespace classica::explain
