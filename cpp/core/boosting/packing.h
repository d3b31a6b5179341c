#pragma once

#include <cstdint>

namespace classica::boosting {

// Sums over rows, as integers, so that they are exact in any order and subtract exactly.
struct Sums {
  int64_t gradient = 0;
  int64_t mass = 0;  // the Hessian above the count of rows: see Packing
};

// What one pass over the rows finds. The largest values are those of a single repeat.
struct GradientStats {
  double loss = 0;
  double gradient_sum = 0, gradient_squares = 0, hessian_sum = 0;  // of absolute values
  double most_gradient = 0, most_hessian = 0, least_hessian = 1e300;
};

// How one tree's gradients and Hessians become integers.
//
// Where the precision allows, a row is one word, so that one addition updates a bin. From the top
// it holds the gradient, the Hessian and a count, with room for the sum of kMostRowsInWord rows.
// Otherwise a row is two words, as in Sums.
struct Packing {
  static constexpr int kCountBits = 12;
  static constexpr int64_t kMostRowsInWord = (1 << kCountBits) - 1;

  double gradient_scale = 1, hessian_scale = 1;
  int gradient_shift = kCountBits;  // in a row's one word; 0 if it has two
  // In Sums::mass. It is 0 if each Hessian is 1, and then the count serves for both.
  int hessian_shift = 0;

  bool operator==(const Packing&) const = default;
};

struct RowTraits {
  int64_t count;  // with repeats
  bool has_repeats;
  bool unit_hessians;
  bool are_alike;  // no row is so light that a coarse gradient would leave it unlearnt
};

// The finest packing that cannot overflow. Its scales are powers of two, and so seldom change.
Packing packing_for(const GradientStats& stats, const RowTraits& rows);

}  // namespace classica::boosting
