#include "core/neighbors/kd_tree.h"

#include <numeric>

#include "core/simd/dispatch.h"

namespace classica::neighbors {
namespace {

constexpr size_t kWidth = kPanelWidth<double>;

}  // namespace

KdTree::KdTree(const Context& context, PointsView points, double p, size_t leaf_size)
    : columns_(points.columns),
      leaf_size_(leaf_size),
      p_(p),
      shape_(partition(context, points, leaf_size)),
      boxes_(shape_.branches.size() * columns_ * 2) {
  std::vector<Branch>& branches = shape_.branches;
  size_t panels = 0;
  for (Branch& branch : branches) {
    const auto count = static_cast<size_t>(branch.count);
    branch.panel = static_cast<int32_t>(panels);
    if (!branch.node) panels += count > leaf_size ? 1 : ceil_div(count, kWidth);
  }
  // A search reads whole tiles, which may run past the last leaf.
  points_ = Panels<double>(panels * kWidth + kPanelGroup<double>, columns_);
  std::fill_n(&points_.at(panels * kWidth, 0), kPanelGroup<double> * columns_, 0.0);
  const size_t chunk = rows_per_task(columns_, 4096);
  parallel_chunks(context, branches.size(), chunk, [&](size_t begin, size_t end, int) {
    for (size_t branch = begin; branch < end; ++branch) {
      if (!branches[branch].node) pack_leaf(points, branch);
    }
  });
  for (size_t branch = branches.size(); branch-- > 0;) {
    if (branches[branch].node) enclose(branch);
  }
}

void KdTree::pack_leaf(PointsView points, size_t branch) {
  const Branch leaf = shape_.branches[branch];
  const size_t count = static_cast<size_t>(leaf.count) > leaf_size_ ? 1 : leaf.count;
  const size_t padded = round_up(count, kWidth), d = columns_;
  double* packed = &points_.at(leaf.panel * kWidth, 0);
  points.visit([&](const auto* values) {
    for (size_t i = 0; i < padded; ++i) {  // the last point fills its panel
      const auto* row = values + shape_.order[leaf.first + std::min(i, count - 1)] * d;
      double* to = packed + i / kWidth * kWidth * d + i % kWidth;
      for (size_t j = 0; j < d; ++j) to[j * kWidth] = row[j];
    }
  });
  double* ends = box(branch);
  for (size_t j = 0; j < d; ++j, ends += 2 * kFanOut) {
    double low = kInfinity, high = -kInfinity;
    for (size_t i = 0; i < padded; i += kWidth) {
      const double* x = packed + i * d + j * kWidth;
      const auto fold = [x](auto pick) {
        return pick(pick(pick(x[0], x[1]), pick(x[2], x[3])),
                    pick(pick(x[4], x[5]), pick(x[6], x[7])));
      };
      low = std::min(low, fold([](double a, double b) { return a < b ? a : b; }));
      high = std::max(high, fold([](double a, double b) { return a > b ? a : b; }));
    }
    ends[0] = low;
    ends[kFanOut] = high;
  }
}

void KdTree::enclose(size_t branch) {
  double* ends = box(branch);
  const double* inner = box(shape_.branches[branch].node * kFanOut);
  for (size_t j = 0; j < columns_; ++j, ends += 2 * kFanOut, inner += 2 * kFanOut) {
    ends[0] = *std::min_element(inner, inner + kFanOut);
    ends[kFanOut] = *std::max_element(inner + kFanOut, inner + 2 * kFanOut);
  }
}

void KdTree::search(const Context& context, PointsView queries, bool are_own,
                    const Request& request, const Sink& sink) const {
  // Neighbouring queries in a row find their leaves in the cache.
  const size_t n = request.count(queries.rows);
  const bool reorders =
      request.subset.empty() && (are_own || (n > 1024 && size() * columns_ > 65536));
  const Buffer<int32_t> near_order =
      reorders && !are_own ? partition(context, queries, 32).order : Buffer<int32_t>();
  const int32_t* order = are_own ? shape_.order.data() : near_order.data();

  const TreeKernels& kernels = simd::kernels<TreeKernels>();
  const TreeView tree = view();
  parallel_chunks(context, n, 256, [&](size_t begin, size_t end, int) {
    std::vector<double> query(columns_);
    Neighbor found[TreeKernels::kMostSorted];
    Shortlist list;
    size_t work = 0;
    for (size_t i = begin; i < end; ++i) {
      const size_t row = reorders ? order[i] : request.query(i);
      const double limit = request.limit_of(row);
      queries.read(row, query.data());
      if (request.k <= TreeKernels::kMostSorted) {
        sink(row, {found, kernels.nearest(tree, query.data(), request.k, limit, found, &work)});
        if (work * columns_ < (1 << 20)) continue;
      } else {
        list.reset(request.k, limit);
        kernels.collect(tree, query.data(), request.k, limit, &list);
        sink(row, list.sorted());
      }
      work = 0;
      context.checkpoint();
    }
    context.advance(static_cast<int64_t>(end - begin));
  });
}

size_t KdTree::nearest(const double* query, size_t k, Neighbor* out) const {
  size_t work = 0;
  return simd::kernels<TreeKernels>().nearest(view(), query, k, kInfinity, out, &work);
}

double KdTree::work(PointsView queries, std::span<const int32_t> which, size_t k) const {
  std::vector<double> query(columns_);
  Neighbor found[TreeKernels::kMostSorted];
  size_t work = 0;
  for (const int32_t row : which) {
    queries.read(row, query.data());
    simd::kernels<TreeKernels>().nearest(view(), query.data(), std::min(k, std::size(found)),
                                         kInfinity, found, &work);
  }
  return static_cast<double>(work) / static_cast<double>(which.size());
}

Buffer<int32_t> KdTree::renumber() {
  Buffer<int32_t> rows(size());
  std::iota(rows.begin(), rows.end(), 0);
  rows.swap(shape_.order);
  return rows;
}

TreeView KdTree::view() const {
  return {shape_.branches.data(),
          boxes_.data(),
          points_.view(),
          shape_.order.data(),
          static_cast<int32_t>(leaf_size_),
          p_};
}

}  // namespace classica::neighbors
