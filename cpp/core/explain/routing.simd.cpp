#include "core/explain/routing.h"

#include "core/simd/kernel.h"

namespace classica::explain {
namespace {

using Batch = simd::Batch<double>;
constexpr size_t kLanes = Batch::size, kVectors = 4, kTile = kVectors * kLanes;

// What a split needs at each point t: t / f and z / f^2.
struct Factors {
  Factors(const double* points, size_t n_points, double earlier_share) {
    const Batch z(earlier_share);
    for (size_t q = 0; q < n_points; q += kLanes) {
      const Batch t = Batch::load_aligned(points + q);
      const Batch inverse = 1.0 / xsimd::fma(z, 1.0 - t, t);
      (t * inverse).store_aligned(known + q);
      (z * inverse * inverse).store_aligned(slope + q);
    }
  }

  alignas(64) double known[kMostPoints], slope[kMostPoints];
};

// The e of a vector of rows.
Batch pull(const uint64_t* sides, size_t row, double left_share) {
  const auto among = [row](uint64_t set) {
    return Batch::batch_bool_type::from_mask(set >> row & ((1U << kLanes) - 1));
  };
  return xsimd::select(among(sides[0]), Batch(1 - left_share),
                       xsimd::select(among(sides[1]), Batch(-left_share), Batch(0.0)));
}

void enter(const Pass& pass, const Step& step, const Factors& factors) {
  const double left_share = pass.splits[step.split].left_share;
  const bool is_left = step.kind == Step::kEnterLeft;
  const Batch share(is_left ? left_share : 1 - left_share), sign(is_left ? 1.0 : -1.0);
  const size_t n_points = pass.n_points, stride = n_points * kBlockRows;
  const double* parent = pass.slots + step.slot * stride;
  double* child = pass.slots + (step.slot + step.child) * stride;
  const uint64_t sides[] = {pass.rows[2 * step.split + 1], pass.rows[2 * step.split + 2]};
  for (size_t row = 0, n_rows = pass.n_rows; row < n_rows; row += kTile) {
    Batch e[kVectors];
    for (size_t v = 0; v < kVectors; ++v) e[v] = sign * pull(sides, row + v * kLanes, left_share);
    for (size_t q = 0; q < n_points; ++q) {
      const Batch known(factors.known[q]);
      for (size_t v = 0; v < kVectors; ++v) {
        const size_t at = q * kBlockRows + row + v * kLanes;
        (Batch::load_aligned(parent + at) * xsimd::fma(known, e[v], share))
            .store_aligned(child + at);
      }
    }
  }
}

template <bool kLeftLeaf, bool kRightLeaf>
void join(const Pass& pass, const Step& step, const Factors& factors) {
  const Split split = pass.splits[step.split];
  const size_t n_points = pass.n_points, stride = n_points * kBlockRows;
  double* own = pass.slots + step.slot * stride;
  double* sums = pass.sums + split.column * kBlockRows;
  const uint64_t sides[] = {pass.rows[2 * step.split + 1], pass.rows[2 * step.split + 2]};
  for (size_t row = 0, n_rows = pass.n_rows; row < n_rows; row += kTile) {
    Batch e[kVectors], integral[kVectors];
    for (size_t v = 0; v < kVectors; ++v) {
      e[v] = pull(sides, row + v * kLanes, split.left_share);
      integral[v] = Batch(0.0);
    }
    for (size_t q = 0; q < n_points; ++q) {
      const Batch known(factors.known[q]), slope(factors.slope[q]);
      for (size_t v = 0; v < kVectors; ++v) {
        double* at = own + q * kBlockRows + row + v * kLanes;
        const Batch left = kLeftLeaf ? Batch(split.leaves[0]) : Batch::load_aligned(at + stride);
        const Batch right = kRightLeaf ? Batch(split.leaves[1])
                                       : Batch::load_aligned(at + (kLeftLeaf ? 1 : 2) * stride);
        const Batch gap = left - right;
        integral[v] = xsimd::fma(Batch::load_aligned(at), slope * gap, integral[v]);
        xsimd::fma(xsimd::fma(known, e[v], Batch(split.left_share)), gap, right).store_aligned(at);
      }
    }
    for (size_t v = 0; v < kVectors; ++v) {
      double* at = sums + row + v * kLanes;
      xsimd::fma(integral[v], e[v], Batch::load_aligned(at)).store_aligned(at);
    }
  }
}

void integrate(const Pass& pass) {
  alignas(64) double points[kMostPoints];
  for (size_t q = 0; q < kMostPoints; ++q) points[q] = pass.points[q < pass.n_points ? q : 0];
  // The root's reach is 1, and carries the quadrature's weights to every term.
  for (size_t i = 0; i < pass.n_points * kBlockRows; i += kLanes) {
    Batch(pass.weights[i / kBlockRows]).store_aligned(pass.slots + i);
  }
  for (size_t i = 0; i < pass.n_steps; ++i) {
    const Step step = pass.steps[i];
    const Factors factors(points, pass.n_points, pass.splits[step.split].earlier_share);
    switch (step.kind) {
      case Step::kEnterLeft:
      case Step::kEnterRight:
        enter(pass, step, factors);
        break;
      case Step::kJoin:
        join<false, false>(pass, step, factors);
        break;
      case Step::kJoinLeftLeaf:
        join<true, false>(pass, step, factors);
        break;
      case Step::kJoinRightLeaf:
        join<false, true>(pass, step, factors);
        break;
      case Step::kJoinLeaves:
        join<true, true>(pass, step, factors);
    }
  }
}

}  // namespace
}  // namespace classica::explain

CLASSICA_KERNELS(classica::explain::RoutingKernels, .integrate = classica::explain::integrate)
