#include "core/boosting/examiner.h"

#include <algorithm>

#include "core/boosting/peers.h"
#include "core/runtime/parallel.h"
#include "core/simd/dispatch.h"

namespace classica::boosting {
namespace {

// Work is counted in additions to a histogram.
constexpr size_t kLeastParallelWork = 10000;
constexpr size_t kLeastWorkPerEntry = 8;  // for a part's own histogram to pay
// A piece is shared if it is more than one of this many shares of a thread's work.
constexpr size_t kShares = 4;

Histogram view(int64_t* start, const Slab& slab) {
  return {start, start + (slab.end - slab.begin)};
}

size_t additions_per_row(const Slab& slab) {
  return slab.is_sparse() ? 2 + 3 * slab.entries.size() / slab.starts.size()
                          : slab.bundles.size() + 2;
}

}  // namespace

Examiner::Examiner(std::span<const Feature> features, const Slabs& slabs, const Options& options,
                   int threads)
    : slabs_(slabs), peers_(options.peers) {
  const Buffer<int64_t> scratch(2 * slabs.most_slab_entries + Slabs::kPadding, 0);
  workers_.reserve(threads);
  for (int worker = 0; worker < threads; ++worker) {
    workers_.push_back({HistogramSummer(slabs),
                        Splitter(features, slabs, options.directions),
                        {scratch, scratch}});
  }
}

void Examiner::release(DraftNode& node) {
  if (!node.histogram.empty()) spare_histograms_.push_back(std::exchange(node.histogram, {}));
}

Histogram Examiner::place_for(DraftNode& node, const Slab& slab, Buffer<int64_t>& scratch) const {
  return view(node.histogram.empty() ? scratch.data() : &node.histogram[2 * slab.begin], slab);
}

// Lists the tasks, the shared pieces first. Returns whether they are worth more than one thread.
bool Examiner::plan(std::span<const Job> jobs, const Draft& draft, const Blocks& blocks) {
  const size_t threads = workers_.size(), n_slabs = slabs_.slabs.size();
  const auto rows_of = [&](const Job& job) {
    const auto count = static_cast<size_t>(draft.rules.count(draft.nodes[job.summed].sums));
    return job.sibling == kNone ? blocks.n_rows : std::min(count, blocks.n_rows);
  };
  size_t total = 0;
  for (const Job& job : jobs) {
    for (const Slab& slab : slabs_.slabs) total += rows_of(job) * additions_per_row(slab);
    total += 3 * slabs_.n_entries;
  }
  const bool is_parallel = threads > 1 && total >= kLeastParallelWork;

  if (pieces_.size() < jobs.size() * n_slabs)
    pieces_ = std::vector<Piece>(2 * jobs.size() * n_slabs);
  tasks_.clear();
  size_t n_partials = 0;
  for (size_t p = 0; p < jobs.size() * n_slabs; ++p) {
    Piece& piece = pieces_[p];
    piece.job = p / n_slabs;
    piece.slab = p % n_slabs;
    const Slab& slab = slabs_.slabs[piece.slab];
    const size_t work = rows_of(jobs[piece.job]) * additions_per_row(slab);
    const size_t worthwhile = work / (kLeastWorkPerEntry * (slab.end - slab.begin));
    const bool is_shared = is_parallel && work * kShares * threads > total && worthwhile > 1;
    piece.n_parts = is_shared ? std::min({threads, blocks.count, worthwhile}) : 1;
    piece.n_done.store(0, std::memory_order_relaxed);
    if (piece.n_parts == 1) continue;
    piece.first_partial = n_partials;
    n_partials += piece.n_parts;
    for (size_t part = 0; part < piece.n_parts; ++part) tasks_.push_back({p, part});
  }
  for (size_t p = 0; p < jobs.size() * n_slabs; ++p) {
    if (pieces_[p].n_parts == 1) tasks_.push_back({p, 0});
  }
  while (partials_.size() < n_partials) partials_.emplace_back(2 * slabs_.most_slab_entries, 0);
  return is_parallel;
}

void Examiner::examine(const Context& context, const PackedGradients& gradients,
                       const RowLists& lists, std::span<const Job> jobs, Draft& draft) {
  for (const Job& job : jobs) {
    if (!job.keep[0]) continue;
    if (spare_histograms_.empty()) spare_histograms_.emplace_back(histogram_size(), 0);
    draft.nodes[job.summed].histogram = std::move(spare_histograms_.back());
    spare_histograms_.pop_back();
  }
  const auto combine = simd::kernels<HistogramKernels>().combine;
  if (peers_) message_.assign(jobs.size() * histogram_size(), 0);
  const auto in_message = [&](const Piece& piece) {
    const Slab& slab = slabs_.slabs[piece.slab];
    return view(&message_[piece.job * histogram_size() + 2 * slab.begin], slab);
  };
  const auto run = [&](size_t task, int w) {
    Worker& worker = workers_[w];
    Piece& piece = pieces_[tasks_[task].piece];
    const Job& job = jobs[piece.job];
    const Slab& slab = slabs_.slabs[piece.slab];
    const Histogram summed =
        peers_ ? in_message(piece) : place_for(draft.nodes[job.summed], slab, worker.scratch[0]);
    const auto partial = [&](size_t part) { return partials_[piece.first_partial + part].data(); };
    const size_t part = tasks_[task].part;
    worker.summer.sum(context, slab, gradients, lists, job.summed, part, piece.n_parts,
                      piece.n_parts > 1 ? view(partial(part), slab) : summed);
    if (piece.n_parts > 1 && ++piece.n_done < piece.n_parts) return;
    for (size_t k = 1; k < piece.n_parts; ++k) {
      combine(k == 1 ? partial(0) : summed.gradients, partial(k), 1, 2 * (slab.end - slab.begin),
              summed.gradients);
    }
    if (!peers_) search(piece, job, summed, worker, draft);
  };
  const bool is_parallel = plan(jobs, draft, lists.blocks());
  parallel_for(context, is_parallel ? tasks_.size() : 1, [&](size_t task, int worker) {
    if (is_parallel) return run(task, worker);
    for (; task < tasks_.size(); ++task) run(task, 0);
  });
  if (peers_) {
    peers_->add(message_);
    parallel_for(context, jobs.size() * slabs_.slabs.size(), [&](size_t p, int w) {
      const Job& job = jobs[pieces_[p].job];
      const Slab& slab = slabs_.slabs[pieces_[p].slab];
      const Histogram summed = place_for(draft.nodes[job.summed], slab, workers_[w].scratch[0]);
      std::copy_n(in_message(pieces_[p]).gradients, 2 * (slab.end - slab.begin), summed.gradients);
      search(pieces_[p], job, summed, workers_[w], draft);
    });
  }

  for (size_t p = 0; p < jobs.size() * slabs_.slabs.size(); ++p) {
    const Job& job = jobs[pieces_[p].job];
    for (const int side : {0, 1}) {
      if (!job.examine[side]) continue;
      Split& best = draft.nodes[side ? job.sibling : job.summed].split;
      if (pieces_[p].splits[side].beats(best)) best = pieces_[p].splits[side];
    }
  }
  for (const Job& job : jobs) {
    if (job.sibling == kNone) continue;
    DraftNode& parent = draft.nodes[draft.nodes[job.sibling].parent];
    if (job.keep[1]) draft.nodes[job.sibling].histogram.swap(parent.histogram);
    release(parent);
  }
}

void Examiner::search(Piece& piece, const Job& job, Histogram summed, Worker& worker,
                      Draft& draft) const {
  const Slab& slab = slabs_.slabs[piece.slab];
  const auto best = [&](const DraftNode& node, Histogram histogram) {
    const uint8_t* allowed = node.allowed.empty() ? nullptr : node.allowed.data();
    return worker.splitter.best(slab, histogram, draft.rules, node.bounds, allowed);
  };
  if (job.sibling == kNone && piece.slab == 0) {
    draft.nodes[0].sums = summed[slabs_.places[slab.features[0]].size - 1];
  }
  if (job.examine[0]) piece.splits[0] = best(draft.nodes[job.summed], summed);
  if (!job.examine[1]) return;
  const DraftNode& sibling = draft.nodes[job.sibling];
  int64_t* parent = &draft.nodes[sibling.parent].histogram[2 * slab.begin];
  int64_t* rest = job.keep[1] ? parent : worker.scratch[1].data();
  simd::kernels<HistogramKernels>().combine(parent, summed.gradients, -1,
                                            2 * (slab.end - slab.begin), rest);
  piece.splits[1] = best(sibling, view(rest, slab));
}

}  // namespace classica::boosting
