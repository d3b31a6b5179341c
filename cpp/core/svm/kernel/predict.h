#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "core/runtime/context.h"
#include "core/svm/kernel/points.h"

namespace classica::svm {

using Tally = std::pair<int, double>;  // a class's votes, and the sum of its scores

// The class that one row's pairs choose, as in `classify`. `tallies` is scratch for each class.
int32_t elect(const double* scores, size_t stride, bool break_ties, std::span<Tally> tallies);

// The scores of fitted machines, which share their support vectors. Many threads may use it at
// once.
class KernelPredictor {
 public:
  // The support vectors are the rows `support` of `vectors`; for a precomputed kernel, `support`
  // names columns of the queries and only the width of `vectors` is read. `multipliers` is machines
  // by support vectors. Nothing is referred to after the call.
  KernelPredictor(const Kernel& kernel, const Rows& vectors, std::span<const int32_t> support,
                  SparseView<double> multipliers, const double* intercepts);
  KernelPredictor(const KernelPredictor&) = delete;

  size_t machines() const { return intercepts_.size(); }

  // Writes queries by machines.
  void score(const Context& context, const Rows& queries, double* scores) const;

  // Writes the class that wins the most pairs by the exact scores. A tie goes to the higher sum of
  // scores if `break_ties`, and else to the first class.
  void classify(const Context& context, const Rows& queries, size_t n_classes, bool break_ties,
                int32_t* winners) const;

 private:
  // One machine's terms within one tile of support vectors.
  struct Run {
    size_t machine, begin, end;
  };

  template <class T, class Use>
  void for_each_chunk(const Context& context, const Points<T>& vectors, const T* factors,
                      const Rows& queries, std::span<const int32_t> which, const Use& use) const;

  // In float32. Writes -1 for a tie, or where scores are too near zero to settle the vote.
  void classify_roughly(const Context& context, const Rows& queries, size_t n_classes,
                        int32_t* winners) const;

  PointMap map_;
  Points<double> exact_;
  Points<float> rough_;  // for the RBF kernel only
  std::vector<int32_t> all_;
  std::vector<double> intercepts_;
  std::vector<std::vector<Run>> runs_;  // by tile
  std::vector<uint8_t> term_sources_;
  std::vector<double> exact_factors_;
  std::vector<float> rough_factors_;
  // A rough score is within fixed_error + query_error * (the query's sensitivity) of the exact one.
  std::vector<double> fixed_errors_, query_errors_;
};

}  // namespace classica::svm
