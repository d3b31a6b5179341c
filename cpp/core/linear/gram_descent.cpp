#include "core/linear/gram_descent.h"

#include <limits>

namespace classica::linear {

void GramDescent::add_columns(const double* gram, std::span<const double> moments) {
  const size_t old = gram_.size(), size = old + moments.size();
  for (size_t j = 0; j < old; ++j) {
    gram_[j].resize(size);
    for (size_t k = 0; k < moments.size(); ++k) gram_[j][old + k] = gram[k * size + j];
  }
  coefs_.resize(size);
  for (size_t k = 0; k < moments.size(); ++k) {
    const double* row = gram + k * size;
    gram_.emplace_back(row, row + size);
    moments_.push_back(moments[k]);
    squares_.push_back(row[old + k]);
    gradient_.push_back(moments[k] - kernels_->dot(row, coefs_.data(), old));
  }
  rows_.clear();
  for (const auto& row : gram_) rows_.push_back(row.data());
}

void GramDescent::start_from(const double* coefs) {
  std::copy_n(coefs, coefs_.size(), coefs_.begin());
  refresh_gradient();
}

// Updates the gradient for coefficients that have changed by these amounts.
void GramDescent::move(std::span<const Change> changes) {
  size_t done = 0;
  for (; done + 4 <= changes.size(); done += 4) {
    const double* rows[4];
    double factors[4];
    for (size_t k = 0; k < 4; ++k) {
      rows[k] = rows_[changes[done + k].first];
      factors[k] = -changes[done + k].second;
    }
    kernels_->add_scaled4(factors, rows, gradient_.data(), gradient_.size());
  }
  for (const auto& [j, change] : changes.subspan(done)) {
    kernels_->add_scaled(-change, rows_[j], gradient_.data(), gradient_.size());
  }
}

void GramDescent::refresh_gradient() {
  std::vector<Change> changes;
  for (size_t j = 0; j < coefs_.size(); ++j) {
    if (coefs_[j] != 0) changes.emplace_back(j, coefs_[j]);
  }
  gradient_ = moments_;
  move(changes);
}

// Returns its cost, in multiplications.
double GramDescent::sweep(const ElasticNetOptions& options, bool only_zeros) {
  double cost = 0;
  for (size_t j = 0; j < coefs_.size(); ++j) {
    if (only_zeros && coefs_[j] != 0) continue;
    const double best = coordinate_minimum(coefs_[j], gradient_[j], squares_[j], options);
    if (best == coefs_[j]) continue;
    kernels_->add_scaled(coefs_[j] - best, rows_[j], gradient_.data(), gradient_.size());
    coefs_[j] = best;
    cost += static_cast<double>(gradient_.size());
  }
  return cost;
}

// The cost of bringing the factor up to date, less an allowance that small problems always afford.
double GramDescent::newton_cost(double l2) const {
  const auto is_set = [&](size_t j) { return coefs_[j] != 0; };
  const double active = static_cast<double>(coefs_.size() - std::ranges::count(coefs_, 0.0));
  const double known = l2 == factor_ridge_
                           ? static_cast<double>(std::ranges::count_if(factor_.members(), is_set))
                           : 0;
  return (active * active * active - known * known * known) / 12 - 2e4;
}

// Adds non-zero coefficients to the factor. If one's column is a combination of the members, the
// fit is the same along a line. Moving down the penalty on it zeroes a coefficient, and makes room.
void GramDescent::admit(const Context& context, const std::vector<size_t>& columns) {
  const Cholesky::Gram gram{rows_.data(), factor_ridge_};
  for (const size_t j : factor_.append(context, gram, columns)) {
    for (size_t tries = 0; tries < 4 && coefs_[j] != 0; ++tries) {
      if (factor_.append(context, gram, {&j, 1}).empty()) break;
      std::vector<Change> line;
      std::vector<double> combination;
      for (const size_t member : factor_.members()) combination.push_back(rows_[j][member]);
      factor_.solve(combination.data());
      line.reserve(combination.size() + 1);
      for (const double share : combination)
        line.emplace_back(factor_.members()[line.size()], -share);
      line.emplace_back(j, 1);
      double slope = 0, length = std::numeric_limits<double>::infinity();
      for (const auto& [i, rate] : line) slope += coefs_[i] > 0 ? rate : coefs_[i] < 0 ? -rate : 0;
      const double sign = std::abs(slope) < 1e-9 ? -std::copysign(1, coefs_[j])
                          : slope > 0            ? -1
                                                 : 1;
      size_t blocker = 0;
      for (size_t k = 0; k < line.size(); ++k) {
        const double reach = -coefs_[line[k].first] / (sign * line[k].second);
        if (reach > 0 && reach < length) length = reach, blocker = k;
      }
      if (!std::isfinite(length)) break;
      for (auto& [i, rate] : line) coefs_[i] += rate *= sign * length;
      coefs_[line[blocker].first] = 0;
      move(line);
      if (line[blocker].first != j) factor_.remove(blocker);
    }
  }
}

// Minimises over the non-zero coefficients with their signs held. One that reaches zero on the way
// stays there, and the others go on (Osborne, Presnell and Turlach 2000).
void GramDescent::newton(const Context& context, const ElasticNetOptions& options) {
  if (options.l2 != factor_ridge_) factor_.clear();
  factor_ridge_ = options.l2;
  const std::vector<size_t>& members = factor_.members();
  std::vector<bool> is_member(coefs_.size());
  for (size_t k = members.size(); k-- > 0;) {
    is_member[members[k]] = coefs_[members[k]] != 0;
    if (!is_member[members[k]]) factor_.remove(k);
  }
  std::vector<size_t> newcomers;
  for (size_t j = 0; j < coefs_.size(); ++j) {
    if (coefs_[j] != 0 && !is_member[j]) newcomers.push_back(j);
  }
  admit(context, newcomers);

  std::vector<Change> changes;
  std::vector<double> pulls, step;
  for (const size_t j : members) {
    changes.emplace_back(j, coefs_[j]);
    pulls.push_back(gradient_[j] - options.l2 * coefs_[j] - std::copysign(options.l1, coefs_[j]));
  }
  for (double length = 0; length < 1 && !members.empty();) {
    context.checkpoint();
    step = pulls;
    factor_.solve(step.data());
    length = 1;
    size_t blocker = 0;
    for (size_t k = 0; k < members.size(); ++k) {
      const double reach = -coefs_[members[k]] / step[k];
      if (reach >= 0 && reach < length) length = reach, blocker = k;
    }
    for (size_t k = 0; k < members.size(); ++k) {
      double& coef = coefs_[members[k]];
      const double moved = coef + length * step[k];
      coef = (moved > 0) == (coef > 0) ? moved : 0;
      pulls[k] *= 1 - length;
    }
    if (length < 1) coefs_[members[blocker]] = 0;
    for (size_t k = members.size(); k-- > 0;) {
      if (coefs_[members[k]] != 0) continue;
      pulls.erase(pulls.begin() + k);
      factor_.remove(k);
    }
  }
  for (auto& [j, value] : changes) value = coefs_[j] - value;
  move(changes);
}

Outcome GramDescent::judged(const ElasticNetOptions& options) const {
  const double explained = kernels_->dot(coefs_.data(), moments_.data(), coefs_.size()) +
                           kernels_->dot(coefs_.data(), gradient_.data(), coefs_.size());
  return judge(coefs_, gradient_.data(), squares_.data(), total_ - explained, total_, options);
}

Outcome GramDescent::solve(const Context& context, const ElasticNetOptions& options) {
  Outcome outcome = judged(options);
  int64_t sweeps = 0;
  double spent = 0;
  // With the factor at hand, a Newton step alone follows a change of penalty.
  bool at_newton_point = !factor_.members().empty() && newton_cost(options.l2) <= 0;
  if (at_newton_point && !outcome.converged) {
    newton(context, options);
    outcome = judged(options);
  }
  while (!outcome.converged && sweeps < options.max_sweeps) {
    context.checkpoint();
    if (++sweeps % 16 == 0) refresh_gradient();
    spent += sweep(options, at_newton_point && sweeps % 8 != 0);
    at_newton_point =
        at_newton_point || spent >= newton_cost(options.l2) || 2 * sweeps >= options.max_sweeps;
    if (at_newton_point) newton(context, options);
    outcome = judged(options);
  }
  outcome.sweeps = std::max<int64_t>(sweeps, 1);
  return outcome;
}

}  // namespace classica::linear
