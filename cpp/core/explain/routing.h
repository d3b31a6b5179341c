#pragma once

// TreeSHAP as an integral. Let each feature be known with chance t, independently. A known feature
// sends a row its own way, and an unknown one shares it between the children as the training rows
// were. A feature's Shapley value is the integral over t of the expected prediction's derivative
// by that feature's chance (Owen 1972). The integrand is a polynomial, so quadrature is exact.
//
// At a split, let p be the left child's share, and z the product of the shares taken at earlier
// splits on the same feature. Let e be 1 - p for a row that goes left, -p for one that goes right,
// and 0 for one that left this path at such an earlier split. With f = z (1 - t) + t,
//
//   the row passes left with chance   p + e t / f,
//   and the split adds to the derivative   reach * e * z / f^2 * (left - right),
//
// where `reach` is the chance of getting here, and `left` and `right` are the children's expected
// predictions. Only chances and weighted means occur, so no error grows with the depth.

#include <cstddef>
#include <cstdint>

namespace classica::explain {

constexpr size_t kBlockRows = 64;  // a set of rows is one word
constexpr size_t kMostPoints = 8;  // of the quadrature, in one pass

struct Split {
  double left_share;     // p
  double earlier_share;  // z
  double leaves[2];      // the children's predictions, where they are leaves
  uint32_t node;
  uint32_t column;   // its feature's place among those that the model uses
  uint32_t on_path;  // which set of rows has not left the path by this feature
};

// A node's slot holds its reach and then, once its children are done, its expected prediction.
// Those children that are splits take the next slots.
struct Step {
  enum Kind : uint8_t {
    kEnterLeft,
    kEnterRight,
    kJoin,
    kJoinLeftLeaf,
    kJoinRightLeaf,
    kJoinLeaves
  };

  uint32_t split;
  uint32_t slot;
  uint8_t child;  // when entering: the distance to its slot
  Kind kind;
};

// One tree, for one block of rows, at some points of the quadrature.
struct Pass {
  const Split* splits;
  const Step* steps;
  size_t n_steps;
  const uint64_t* rows;  // set 2s + 1 goes left at split s, and set 2s + 2 right
  size_t n_rows;
  const double *points, *weights;
  size_t n_points;
  double* slots;  // aligned; slots x points x kBlockRows
  double* sums;   // aligned; columns x kBlockRows
};

struct RoutingKernels {
  // Adds the pass's part of the Shapley values to `sums`.
  void (*integrate)(const Pass& pass);
};

}  // namespace classica::explain
