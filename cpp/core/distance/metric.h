#pragma once

#include <cmath>
#include <cstdint>
#include <limits>

#include "core/distance/points.h"

namespace classica {

constexpr double kInfinity = std::numeric_limits<double>::infinity();

// A Minkowski distance, and how to report it.
//
// Searches compare *reduced* distances: the sum of |difference|^p, or the largest difference if p
// is infinite. Every code path adds the columns in order and fuses nothing, so a pair has the same
// bits in the tree, in brute force and in sparse rows, at every SIMD level.
struct Metric {
  // kCosine and kArc are for points on the unit sphere, with p = 2.
  enum class Report { kNorm, kCosine, kArc };

  double p = 2;
  Report report = Report::kNorm;
  double unit = 1;  // multiplies the reported distance

  double distance(double reduced) const {
    return p == 2 && report == Report::kNorm ? unit * std::sqrt(reduced) : other_distance(reduced);
  }

  // The largest reduced distance that is reported as `radius` or less.
  double reduce(double radius) const;

  double add(double sum, double difference) const {
    const double size = std::abs(difference);
    if (p == 2) return sum + size * size;
    if (p == kInfinity) return sum < size ? size : sum;
    return sum + (p == 1 ? size : power(size, p));
  }

  static double power(double size, double p);

 private:
  double other_distance(double reduced) const;
};

// The squared Euclidean distances from `query` to n of the points.
void squared_distances(const double* query, PointsView points, const int32_t* rows, size_t n,
                       double* out);

}  // namespace classica
