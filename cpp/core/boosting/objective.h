#pragma once

#include <vector>

#include "core/boosting/histogram.h"
#include "core/boosting/quantile.h"

namespace classica::boosting {

// The fit works on targets of unit size. A user's score is `centre` + `unit` * ours.
struct Scale {
  Scale(const Examples& training, const Options& options);

  double centre = 0, unit = 1;
  double target_centre = 0, target_unit = 1;
  double loss_unit = 1;       // turns the kernel's loss into the one reported
  std::vector<double> start;  // the best constant score, by output
  double huber_limit = 0;     // at the start; the reported loss keeps to it
};

// The targets, weights and current scores of some examples, and their loss.
class Objective {
 public:
  Objective(const Examples& examples, const Options& options, const Scale& scale);

  double* scores(size_t output) { return &scores_[output * stride_]; }
  Weighted residual(size_t row) const;
  int64_t n_rows() const { return n_rows_; }  // with repeats
  double huber_limit() const { return huber_limit_; }

  // Updates what the outputs share. Call it after the scores change, and before `derive`.
  void start_round(const Context& context, const Blocks& blocks);

  // Packs one output's gradients, as `gradients.packing` says if that turns out to be the best.
  GradientStats derive(const Context& context, const Blocks& blocks, size_t output,
                       PackedGradients& gradients) const;

  // The mean loss, from the sum of the outputs' GradientStats::loss.
  double reported_loss(double total) const { return (total - least_loss_) * loss_factor_; }
  double current_loss(const Context& context, const Blocks& blocks, PackedGradients& scratch);

 private:
  GradientStats pack(const Context& context, const Blocks& blocks, size_t output,
                     PackedGradients& gradients) const;

  const Options& options_;
  size_t size_, stride_;
  int64_t n_rows_ = 0;
  Buffer<double> targets_, scores_, repeats_, factors_, log_totals_;
  double huber_limit_, first_huber_limit_;
  double factor_ratio_ = 1, least_loss_ = 0, loss_factor_;
};

}  // namespace classica::boosting
