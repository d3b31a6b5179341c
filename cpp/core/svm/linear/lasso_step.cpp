// The proximal Newton step for the L1 penalty, by coordinate descent (Yuan, Ho and Lin 2012).

#include <algorithm>
#include <cmath>

#include "core/svm/linear/quadratic.h"

namespace classica::svm {
namespace {

// Minimises the model over the `working` columns, starting from a step of zero. For the k-th of
// them slope(k) is the model's derivative without the penalty, and move(k, change) keeps that
// current.
template <class Slope, class Move>
void descend(const Context& context, const std::vector<size_t>& working,
             const std::vector<double>& curvatures, const std::vector<double>& coefs, double share,
             int most_sweeps, std::vector<double>& step, const Slope& slope, const Move& move) {
  double total = 0;
  for (int sweep = 0; sweep < most_sweeps; ++sweep) {
    context.checkpoint();
    double progress = 0;
    for (size_t k = 0; k < working.size(); ++k) {
      const size_t j = working[k];
      const double curvature = curvatures[k], now = coefs[j] + step[j];
      const double aim = now * curvature - slope(k), excess = std::abs(aim) - 1;
      const double next = excess > 0 && curvature > 0 ? std::copysign(excess, aim) / curvature : 0;
      if (next == now) continue;
      move(k, next - now);
      step[j] = next - coefs[j];
      progress += curvature * (next - now) * (next - now);
    }
    total += progress;
    if (progress <= share * total) break;
  }
}

struct Entry {
  int32_t row;
  double value;
};

// The working columns over some rows.
std::vector<std::vector<Entry>> transpose(const Design& design, const std::vector<int32_t>& rows,
                                          const std::vector<size_t>& working) {
  std::vector<int32_t> slots(design.columns(), -1);
  for (size_t k = 0; k < working.size(); ++k) slots[working[k]] = static_cast<int32_t>(k);
  std::vector<std::vector<Entry>> columns(working.size());
  for (size_t i = 0; i < rows.size(); ++i) {
    if (i % 1024 == 0) design.context.checkpoint();
    design.rows.for_each(rows[i], [&](size_t j, double x) {
      if (slots[j] >= 0 && x != 0) columns[slots[j]].push_back({static_cast<int32_t>(i), x});
    });
  }
  return columns;
}

}  // namespace

// The intercept is eliminated, by centring each column on its mean over the curved rows.
std::vector<double> Quadratic::lasso_step(const std::vector<double>& coefs,
                                          const std::vector<double>& pull) const {
  const size_t d = design_.columns();
  std::vector<size_t> working;
  for (size_t j = 0; j < d; ++j) {
    if (direct_ ? design_.spread(j) > 0 : coefs[j] != 0 || std::abs(pull[j]) > 1)
      working.push_back(j);
  }
  const size_t m = working.size();
  const double total = intercept_curvature_;
  std::vector<double> step(d + 1), means(m), curvatures(m), slopes(m);

  if (direct_) {
    const size_t stride = design_.gram_stride();
    const std::vector<double> matrix = hessian();
    std::vector<double> centered(m * m);
    for (size_t k = 0; k < m; ++k) means[k] = matrix[d * stride + working[k]] / total;
    for (size_t k = 0; k < m; ++k) {
      for (size_t l = 0; l < m; ++l) {
        centered[k * m + l] =
            matrix[working[k] * stride + working[l]] - total * means[k] * means[l];
      }
      curvatures[k] = centered[k * m + k] + 1e-11 * matrix[working[k] * (stride + 1)];
      slopes[k] = means[k] * pull[d] - pull[working[k]];
    }
    const auto move = [&](size_t k, double change) {
      for (size_t l = 0; l < m; ++l) slopes[l] += change * centered[k * m + l];
    };
    descend(
        design_.context, working, curvatures, coefs, 1e-10, 100 + 1e8 / (m * m + 1000), step,
        [&](size_t k) { return slopes[k]; }, move);
  } else {
    const auto columns = transpose(design_, rows_, working);
    std::vector<double> raw_means(m), weighted_scores(rows_.size());
    for (size_t k = 0; k < m; ++k) {
      double sum = 0, squares = 0;
      for (const auto [row, value] : columns[k]) {
        sum += weights_[row] * value;
        squares += weights_[row] * value * value;
      }
      raw_means[k] = design_.has_intercept ? sum / total : 0;
      means[k] = raw_means[k] - design_.center(working[k]);
      curvatures[k] = squares * (1 + 1e-11) - sum * raw_means[k];
      slopes[k] = means[k] * pull[d] - pull[working[k]];
    }
    double score_sum = 0;
    const auto slope = [&](size_t k) {
      double sum = slopes[k] - raw_means[k] * score_sum;
      for (const auto [row, value] : columns[k]) sum += value * weighted_scores[row];
      return sum;
    };
    const auto move = [&](size_t k, double change) {
      for (const auto [row, value] : columns[k])
        weighted_scores[row] += change * weights_[row] * value;
      score_sum += change * total * raw_means[k];
    };
    descend(design_.context, working, curvatures, coefs, 1e-3, 100, step, slope, move);
  }
  step[d] = pull[d] / total;
  for (size_t k = 0; k < m; ++k) step[d] -= means[k] * step[working[k]];
  return step;
}

}  // namespace classica::svm
