#include "core/boosting/grower.h"

#include <algorithm>

#include "core/runtime/parallel.h"
#include "core/runtime/random.h"

namespace classica::boosting {
namespace {

constexpr size_t kMostBatchBytes = 32 << 20;
constexpr int64_t kLeastParallelRows = 3000;

}  // namespace

Grower::Grower(std::span<const Feature> features, const Slabs& slabs, const Options& options,
               size_t n_columns, int threads)
    : features_(features),
      options_(options),
      threads_(threads),
      columns_(options, n_columns),
      examiner_(features, slabs, options, threads) {}

Draft& Grower::grow(const Context& context, const PackedGradients& gradients,
                    const SplitRules& rules, RowLists& lists, uint64_t seed) {
  std::vector<DraftNode>& nodes = draft_.nodes;
  nodes.clear();
  draft_.splits.clear();
  draft_.leaves.clear();
  draft_.rules = rules;
  columns_.start_tree(seed);
  nodes.emplace_back().seed = mix_bits(seed);
  if (!columns_.allows_all()) nodes[0].allowed = columns_.for_node({}, nodes[0].seed);
  jobs_.assign(1, {0, Examiner::kNone, {true, false}, {options_.max_depth > 1, false}});
  examiner_.examine(context, gradients, lists, jobs_, draft_);

  const bool leaves_bind =
      options_.max_leaves < SIZE_MAX &&
      (options_.max_depth > 31 || options_.max_leaves < size_t{1} << options_.max_depth);
  // Open leaves are in ascending order of gain where the number of leaves is limited.
  const auto offer = [&](uint32_t node) {
    if (nodes[node].split.gain <= 0 || rules.count(nodes[node].sums) < options_.min_rows_split) {
      examiner_.release(nodes[node]);
      return draft_.leaves.push_back(node);
    }
    const auto gain_of = [&](uint32_t open) { return nodes[open].split.gain; };
    open_.insert(
        leaves_bind ? std::ranges::lower_bound(open_, gain_of(node), {}, gain_of) : open_.end(),
        node);
  };
  const auto make_split = [&](uint32_t node) {
    nodes[node].is_split = true;
    draft_.splits.push_back(node);
    offer(nodes[node].left);
    offer(nodes[node].left + 1);
  };
  open_.clear();
  offer(0);
  while (!open_.empty() && draft_.splits.size() + 1 < options_.max_leaves) {
    if (nodes[open_.back()].left == 0) {
      choose_batch(leaves_bind ? options_.max_leaves - 1 - draft_.splits.size() : SIZE_MAX);
      divide(context, gradients, lists, batch_);
    }
    if (leaves_bind) batch_.assign(1, open_.back());
    open_.resize(open_.size() - batch_.size());
    for (const uint32_t node : batch_) make_split(node);
  }
  draft_.leaves.insert(draft_.leaves.end(), open_.begin(), open_.end());
  for (DraftNode& node : nodes) examiner_.release(node);
  return draft_;
}

// The last open leaves, so that histograms are soon released. Where leaves are limited, the
// runners-up are divided in advance to occupy the threads; that never changes the tree.
void Grower::choose_batch(size_t n_splits_left) {
  size_t reach = n_splits_left < SIZE_MAX && threads_ == 1 ? 1 : 1 + n_splits_left / 4;
  if (options_.peers) reach = 1 + n_splits_left / 2;  // each batch costs a round trip
  const size_t most = 1 + kMostBatchBytes / (examiner_.histogram_size() * sizeof(int64_t));
  batch_.clear();
  for (size_t k = 0; k < std::min(open_.size(), reach) && batch_.size() < most; ++k) {
    const uint32_t node = open_[open_.size() - 1 - k];
    if (draft_.nodes[node].left == 0) batch_.push_back(node);
  }
}

void Grower::divide(const Context& context, const PackedGradients& gradients, RowLists& lists,
                    std::span<const uint32_t> parents) {
  const auto count = [&](uint32_t node) { return draft_.rules.count(draft_.nodes[node].sums); };
  const bool is_last = draft_.splits.size() + 2 == options_.max_leaves;
  divisions_.clear();
  jobs_.clear();
  int64_t n_rows = 0;
  for (const uint32_t parent : parents) {
    add_children(parent);
    divisions_.push_back(draft_.division(parent));
    n_rows += count(parent);
    const uint32_t left = draft_.nodes[parent].left;
    const bool right_is_smaller = count(left + 1) < count(left);
    Examiner::Job job{left + right_is_smaller, left + !right_is_smaller, {}, {}};
    prepare(job.summed, 0, job);
    prepare(job.sibling, 1, job);
    job.examine[1] && !is_last ? jobs_.push_back(job) : examiner_.release(draft_.nodes[parent]);
  }
  const size_t n_blocks = lists.blocks().count;
  parallel_chunks(context, n_blocks, threads_ > 1 && n_rows >= kLeastParallelRows ? 1 : n_blocks,
                  [&](size_t block, size_t end, int) {
                    for (; block < end; ++block) lists.divide(block, divisions_);
                  });
  if (jobs_.empty()) return;
  std::ranges::sort(jobs_, std::greater(), [&](const auto& job) { return count(job.summed); });
  examiner_.examine(context, gradients, lists, jobs_, draft_);
}

void Grower::add_children(uint32_t parent) {
  std::vector<DraftNode>& nodes = draft_.nodes;
  const auto first = static_cast<uint32_t>(nodes.size());
  nodes.resize(first + 2);
  DraftNode &node = nodes[parent], &left = nodes[first], &right = nodes[first + 1];
  node.left = first;
  left.sums = node.split.left;
  right.sums = {node.sums.gradient - left.sums.gradient, node.sums.mass - left.sums.mass};
  for (DraftNode* child : {&left, &right}) {
    child->parent = parent;
    child->depth = node.depth + 1;
    child->bounds = node.bounds;
    child->seed = mix_bits(node.seed + 1 + (child == &right));
  }
  if (options_.directions.empty()) return;
  const auto step = [&](const DraftNode& child) {
    return std::clamp(draft_.rules.step(child.sums), node.bounds.low, node.bounds.high);
  };
  narrow(options_.directions[features_[node.split.feature].column], (step(left) + step(right)) / 2,
         left.bounds, right.bounds);
}

void Grower::prepare(uint32_t id, int side, Examiner::Job& job) {
  DraftNode& node = draft_.nodes[id];
  const int64_t count = draft_.rules.count(node.sums), least = draft_.rules.min_rows;
  job.examine[side] = node.depth < options_.max_depth && count >= 2 * least;
  job.keep[side] = node.depth + 1 < options_.max_depth && count >= 3 * least;
  if (!job.examine[side] || columns_.allows_all()) return;
  std::vector<uint32_t> used;
  while (id != 0 && !options_.interactions.empty()) {
    id = draft_.nodes[id].parent;
    used.push_back(features_[draft_.nodes[id].split.feature].column);
  }
  node.allowed = columns_.for_node(used, node.seed);
}

}  // namespace classica::boosting
