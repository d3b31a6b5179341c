#pragma once

#include <memory>
#include <span>
#include <vector>

#include "core/data/features.h"
#include "core/runtime/context.h"
#include "core/tree/tree.h"

namespace classica::tree {

class ByteTrees;

// Checked trees, ready to predict from any number of threads. It does not own their arrays.
//
// A leaf holds `width` numbers. If a prediction has more than that, the trees take its parts in
// turn, as in multiclass boosting. Sums run in the order of the trees, whatever the path.
class Ensemble {
 public:
  Ensemble(const Context& context, std::vector<TreeView> trees, std::vector<int32_t> n_levels,
           size_t width, size_t n_outputs);

  std::span<const TreeView> trees() const { return trees_; }
  std::span<const int32_t> n_levels() const { return n_levels_; }
  std::span<const uint32_t> used_features() const { return used_features_; }
  size_t width() const { return width_; }
  size_t n_outputs() const { return n_outputs_; }
  size_t first_output(size_t tree) const { return first_output_[tree]; }

  // Adds the trees' predictions to `out`, which is rows by outputs.
  void add_predictions(const Context& context, const Features& features, double* out) const;

  // The same for one row. Its values start at cells[1], and are overwritten, as is cells[0].
  void add_prediction(double* cells, double* out) const;

  // Writes the node number of each row's leaf in each tree: rows by trees.
  void find_leaves(const Context& context, const Features& features, int32_t* out) const;

 private:
  struct Compiled;

  // Null until the trees have predicted enough rows, these included, to repay compiling them.
  const ByteTrees* bytes_for(size_t n_new_rows) const;

  template <class Visit>
  void visit_leaves(const Context& context, const Features& features, const Visit& visit) const;
  template <class Visit>
  void visit_row(const double* cells, bool has_missing, const Visit& visit) const;

  std::vector<TreeView> trees_;
  std::vector<int32_t> n_levels_;
  size_t width_, n_outputs_;
  std::vector<uint32_t> used_features_, first_output_;
  bool has_categories_ = false;
  std::shared_ptr<Compiled> compiled_;  // null if the walker is the faster way for any batch
};

}  // namespace classica::tree
