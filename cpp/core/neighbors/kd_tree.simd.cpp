#include "core/neighbors/traversal.h"

namespace classica::neighbors {
namespace {

struct ShiftUp {
  static constexpr uint64_t get(size_t lane, size_t lanes) { return lane + lanes - 1; }
};

// The last lane of `before`, then all but the last lane of `lanes`.
CLASSICA_INLINE Doubles shift_in(Doubles before, Doubles lanes) {
  return xsimd::shuffle(before, lanes, xsimd::make_batch_constant<uint64_t, ShiftUp>());
}

// The k best so far, kept in order by vector operations that need no branch. They end on a vector's
// border, with -inf before them. Rows are held as doubles, to share the masks.
class SortedList {
 public:
  SortedList(size_t k, double limit) : end_((k + kLanes - 1) / kLanes * kLanes), first_(end_ - k) {
    alignas(64) static constexpr double kNumbers[] = {0, 1, 2, 3, 4, 5, 6, 7};
    const auto unused = Doubles::load_aligned(kNumbers) < Doubles(static_cast<double>(first_));
    xsimd::select(unused, Doubles(-kInfinity), Doubles(limit)).store_aligned(distances_);
    for (size_t i = kLanes; i < end_; i += kLanes) Doubles(limit).store_aligned(distances_ + i);
    for (size_t i = 0; i < end_; i += kLanes) Doubles(kInfinity).store_aligned(rows_ + i);
  }

  CLASSICA_INLINE void offer(double new_distance, int32_t new_row) {
    const Doubles distance(new_distance), row(static_cast<double>(new_row));
    const auto precede = [&](Doubles distances, Doubles rows) {
      return (distances < distance) | ((distances == distance) & (rows < row));
    };
    Doubles earlier_distances(-kInfinity), earlier_rows(0.0);
    const size_t end = end_;
    for (size_t i = 0; i < end; i += kLanes) {
      const Doubles distances = Doubles::load_aligned(distances_ + i);
      const Doubles rows = Doubles::load_aligned(rows_ + i);
      const Doubles moved_distances = shift_in(earlier_distances, distances);
      const Doubles moved_rows = shift_in(earlier_rows, rows);
      xsimd::min(distances, xsimd::max(moved_distances, distance)).store_aligned(distances_ + i);
      const Doubles entering = xsimd::select(precede(moved_distances, moved_rows), row, moved_rows);
      xsimd::select(precede(distances, rows), rows, entering).store_aligned(rows_ + i);
      earlier_distances = distances;
      earlier_rows = rows;
    }
  }

  double limit() const { return distances_[end_ - 1]; }

  size_t write(Neighbor* out) const {
    size_t i = first_;
    for (; i < end_ && rows_[i] < kInfinity; ++i) {
      out[i - first_] = {distances_[i], static_cast<int32_t>(rows_[i])};
    }
    return i - first_;
  }

 private:
  size_t end_, first_;
  alignas(64) double distances_[TreeKernels::kMostSorted];
  alignas(64) double rows_[TreeKernels::kMostSorted];
};

struct LongList {
  Shortlist* list;
  double last_limit;

  void offer(double distance, int32_t row) { last_limit = list->offer(distance, row); }
  double limit() const { return last_limit; }
};

template <class Term, class List>
struct Collector {
  const TreeView& tree;
  const double* query;
  Term term;
  List& list;
  size_t k;
  double limit;
  size_t work = 0;

  CLASSICA_INLINE Doubles raise(Doubles bounds, size_t) {
    work += 2 * kLanes;
    return bounds;
  }

  CLASSICA_INLINE void visit(const Branch& leaf) {
    const bool all_equal = leaf.count > tree.leaf_size;
    const auto as_they_are = [](Doubles distances, size_t) { return distances; };
    scan(tree, leaf, all_equal ? 1 : leaf.count, query, term, limit, as_they_are,
         [&](double distance, int32_t position) {
           list.offer(distance, tree.order[position]);
           if (all_equal) [[unlikely]] {
             offer_copies(leaf, distance);
           }
         });
    limit = list.limit();
    work += all_equal || leaf.count < kLeafTile ? kLeafTile : leaf.count;
  }

  void offer_copies(const Branch& leaf, double distance) {
    for (int32_t i = 1; i < leaf.count && static_cast<size_t>(i) < k; ++i) {
      list.offer(distance, tree.order[leaf.first + i]);
    }
  }
};

template <class List>
size_t fill(const TreeView& tree, const double* query, size_t k, double limit, List& list) {
  size_t work = 0;
  distance::with_term(tree.p, [&]<class Term>(Term term) {
    Collector<Term, List> collector{tree, query, term, list, k, limit};
    descend(tree, 0, query, query, term, collector);
    work = collector.work;
  });
  return work;
}

size_t find_nearest(const TreeView& tree, const double* query, size_t k, double limit,
                    Neighbor* out, size_t* work) {
  SortedList list(k, limit);
  *work += fill(tree, query, k, limit, list);
  return list.write(out);
}

void collect(const TreeView& tree, const double* query, size_t k, double limit, Shortlist* out) {
  LongList list{out, limit};
  fill(tree, query, k, limit, list);
}

}  // namespace
}  // namespace classica::neighbors

CLASSICA_KERNELS(classica::neighbors::TreeKernels, .nearest = classica::neighbors::find_nearest,
                 .collect = classica::neighbors::collect)
