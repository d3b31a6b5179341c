#pragma once

#include <atomic>
#include <memory>

#include "core/boosting/draft.h"

namespace classica::boosting {

// Finds the best splits of many new nodes at once, on all threads.
class Examiner {
 public:
  static constexpr uint32_t kNone = UINT32_MAX;

  // The histogram of `summed` comes from its rows. That of its sibling is the parent's less that.
  struct Job {
    uint32_t summed, sibling = kNone;
    // Whether each of the two may be split, and whether its children may be too.
    bool examine[2], keep[2];
  };

  Examiner(std::span<const Feature> features, const Slabs& slabs, const Options& options,
           int threads);

  // Sets the nodes' `split`, and the `histogram` of those to keep. It sets the root's `sums` too.
  void examine(const Context& context, const PackedGradients& gradients, const RowLists& lists,
               std::span<const Job> jobs, Draft& draft);

  // Takes back a node's histogram, if it has one.
  void release(DraftNode& node);

  size_t histogram_size() const { return 2 * slabs_.n_entries + Slabs::kPadding; }

 private:
  // One job in one slab. Its rows may be shared among several tasks; the last to end goes on.
  struct alignas(64) Piece {
    size_t job, slab, n_parts, first_partial;
    std::atomic<size_t> n_done;
    Split splits[2];
  };
  struct Task {
    size_t piece, part;
  };
  struct Worker {
    HistogramSummer summer;
    Splitter splitter;
    Buffer<int64_t> scratch[2];
  };

  bool plan(std::span<const Job> jobs, const Draft& draft, const Blocks& blocks);
  void search(Piece& piece, const Job& job, Histogram summed, Worker& worker, Draft& draft) const;
  Histogram place_for(DraftNode& node, const Slab& slab, Buffer<int64_t>& scratch) const;

  const Slabs& slabs_;
  const Peers* peers_;
  Buffer<int64_t> message_;  // with peers, the summed histogram of each job
  std::vector<Worker> workers_;
  std::vector<Piece> pieces_;
  std::vector<Task> tasks_;
  std::vector<Buffer<int64_t>> partials_, spare_histograms_;
};

}  // namespace classica::boosting
