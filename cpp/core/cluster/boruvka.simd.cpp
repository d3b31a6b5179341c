#include "core/cluster/boruvka.h"

#include "core/neighbors/traversal.h"

namespace classica::cluster {
namespace {

using neighbors::Branch;
using neighbors::Doubles;

CLASSICA_INLINE Doubles widen(const int32_t* values) {
#if CLASSICA_AVX512
  return _mm512_maskz_cvtepi32_pd(0xff,
                                  _mm256_loadu_si256(reinterpret_cast<const __m256i*>(values)));
#elif CLASSICA_AVX2
  return _mm256_cvtepi32_pd(_mm_loadu_si128(reinterpret_cast<const __m128i*>(values)));
#else
  return Doubles(values[0], values[1]);
#endif
}

// Turns distances into edge lengths, which are infinite within the query's own component.
struct Outward {
  const ForestView& forest;
  double component, floor, limit;

  CLASSICA_INLINE Doubles lengths(Doubles distances, const double* reach,
                                  const int32_t* components) const {
    const Doubles least = xsimd::max(Doubles::load_unaligned(reach), Doubles(floor));
    return xsimd::select(widen(components) == Doubles(component), Doubles(kInfinity),
                         xsimd::max(distances, least));
  }

  CLASSICA_INLINE Doubles raise(Doubles bounds, size_t branch) const {
    return lengths(bounds, forest.branch_reach + branch, forest.branch_components + branch);
  }
};

template <class Term>
struct ShortestEdge : Outward {
  const double* query;
  Term term;
  double length = kInfinity;
  int32_t end = -1;

  CLASSICA_INLINE void visit(const Branch& leaf) {
    const auto adjust = [&](Doubles distances, size_t point) {
      return lengths(distances, forest.reach + point, forest.components + point);
    };
    neighbors::scan(forest.tree, leaf, leaf.count, query, term, limit, adjust,
                    [&](double found, int32_t point) {
                      end = found < length ? point : end;
                      length = found < length ? found : length;
                    });
    if (end < 0) return;
    uint64_t bits;  // only a shorter edge is of use now; below 0 comes a NaN, which stops the walk
    std::memcpy(&bits, &length, sizeof bits);
    --bits;
    std::memcpy(&limit, &bits, sizeof bits);
  }
};

struct AnyLeaf : Outward {
  void visit(const Branch&) { limit = -1; }
};

int32_t shortest_edge(const ForestView& forest, const double* query, int32_t component,
                      double floor, double* length) {
  int32_t end = -1;
  distance::with_term(forest.tree.p, [&]<class Term>(Term term) {
    ShortestEdge<Term> search{
        {forest, static_cast<double>(component), floor, *length}, query, term};
    neighbors::descend(forest.tree, 0, query, query, term, search);
    end = search.end;
    *length = search.length;
  });
  return end;
}

bool may_leave(const ForestView& forest, const double* low, const double* high, int32_t component,
               double length) {
  AnyLeaf search{{forest, static_cast<double>(component), 0, length}};
  distance::with_term(forest.tree.p, [&](auto term) {
    neighbors::descend(forest.tree, 0, low, high, term, search);
  });
  return search.limit < 0;
}

}  // namespace
}  // namespace classica::cluster

CLASSICA_KERNELS(classica::cluster::BoruvkaKernels,
                 .shortest_edge = classica::cluster::shortest_edge,
                 .may_leave = classica::cluster::may_leave)
