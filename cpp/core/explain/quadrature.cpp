#include "core/explain/quadrature.h"

#include <cmath>
#include <numbers>
#include <utility>

namespace classica::explain {
namespace {

// The Legendre polynomial of degree n at x, and its slope.
std::pair<double, double> legendre(size_t n, double x) {
  double before = 1, value = x;
  for (size_t degree = 2; degree <= n; ++degree) {
    const auto k = static_cast<double>(degree);
    before = std::exchange(value, ((2 * k - 1) * x * value - (k - 1) * before) / k);
  }
  return {value, static_cast<double>(n) * (before - x * value) / ((1 - x) * (1 + x))};
}

}  // namespace

Quadrature::Quadrature(size_t n) : points(n), weights(n) {
  constexpr int kNewtonSteps = 5;  // the first guess has two digits, and each step doubles them
  for (size_t i = 0; i < n; ++i) {
    const double place = (static_cast<double>(i) + 0.75) / (static_cast<double>(n) + 0.5);
    double x = std::cos(std::numbers::pi * place);
    for (int step = 0; step < kNewtonSteps; ++step) {
      const auto [value, slope] = legendre(n, x);
      x -= value / slope;
    }
    const double slope = legendre(n, x).second;
    points[i] = (1 - x) / 2;
    weights[i] = 1 / ((1 - x) * (1 + x) * slope * slope);
  }
}

}  // namespace classica::explain
