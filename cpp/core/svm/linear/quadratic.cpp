#include "core/svm/linear/quadratic.h"

#include <algorithm>
#include <numeric>

#include "core/linear/cholesky.h"

namespace classica::svm {

Update::Update(std::span<const int32_t> all_rows, const double* now, const double* before,
               bool afresh) {
  size_t nonzero = 0, changed = 0;
  for (size_t i = 0; i < all_rows.size(); ++i) {
    nonzero += now[i] != 0;
    changed += now[i] != before[i];
  }
  replaces = afresh || nonzero <= changed + changed / 4;
  const size_t count = replaces ? nonzero : changed;
  rows.resize(count + 1);
  values.resize(count + 1);
  const double kept = replaces ? 0 : 1;
  for (size_t i = 0, k = 0; k < count; ++i) {
    rows[k] = all_rows[i];
    values[k] = now[i] - kept * before[i];
    k += values[k] != 0;
  }
  rows.pop_back();
  values.pop_back();
}

Quadratic::Quadratic(const Design& design, std::span<const int32_t> rows)
    : design_(design),
      all_rows_(rows),
      direct_(is_direct(design, rows.size())),
      curved_(rows.size(), 0.0) {}

bool Quadratic::is_direct(const Design& design, size_t n_rows) {
  const size_t d = design.columns();
  return d <= 256 || (d <= 2048 && d <= 2 * n_rows && d <= 16 * design.rows.row_length());
}

void Quadratic::set_curvature(const Buffer<double>& curved, double steepness) {
  steepness_ = steepness;
  // Rows that came and went leave rounding behind, so the matrix is made anew now and then.
  const size_t n = all_rows_.size();
  const size_t count = n - std::count(curved.begin(), curved.begin() + n, 0.0);
  Update update(all_rows_, curved.data(), curved_.data(), !direct_ || edits_ > 50 * count);
  double total = 0;
  if (direct_) {
    const std::vector<double> change = design_.gram(update.rows, update.values.data());
    if (update.replaces) gram_.assign(change.size(), edits_ = 0);
    for (size_t k = 0; k < change.size(); ++k) gram_[k] += change[k];
    edits_ += update.rows.size();
    std::copy_n(curved.begin(), n, curved_.begin());
    total = steepness * gram_[design_.columns() * (design_.gram_stride() + 1)];
  } else {
    rows_ = std::move(update.rows);
    weights_ = std::move(update.values);
    for (double& weight : weights_) total += weight *= steepness;
  }
  intercept_curvature_ = total > 0 ? total : 1;
}

// The whole Hessian of the losses, with rows gram_stride() apart.
std::vector<double> Quadratic::hessian() const {
  const size_t stride = design_.gram_stride();
  std::vector<double> matrix(gram_.size());
  for (size_t i = 0; i < design_.width(); ++i) {
    for (size_t j = 0; j <= i; ++j) {
      matrix[i * stride + j] = matrix[j * stride + i] = steepness_ * gram_[i * stride + j];
    }
  }
  matrix[design_.columns() * (stride + 1)] = intercept_curvature_;
  return matrix;
}

std::vector<double> Quadratic::ridge_step(const std::vector<double>& coefs,
                                          const std::vector<double>& pull) const {
  std::vector<double> descent = pull;
  for (size_t j = 0; j < design_.columns(); ++j) descent[j] -= coefs[j];
  return direct_ ? by_cholesky(std::move(descent)) : by_conjugate_gradients(std::move(descent));
}

std::vector<double> Quadratic::by_cholesky(std::vector<double> descent) const {
  const size_t width = design_.width(), stride = design_.gram_stride();
  std::vector<double> matrix = hessian();
  std::vector<const double*> rows(width);
  std::vector<size_t> columns(width);
  for (size_t j = 0; j < width; ++j) {
    // A little damping keeps the matrix definite where rounding has swamped the penalty.
    double& diagonal = matrix[j * (stride + 1)];
    diagonal = std::max(diagonal, 0.0) * (1 + 1e-11) + (j < design_.columns());
    rows[j] = &matrix[j * stride];
    columns[j] = j;
  }
  linear::Cholesky factor;
  factor.append(design_.context, {rows.data()}, columns);
  std::vector<double> kept, step(width);
  for (const size_t j : factor.members()) kept.push_back(descent[j]);
  factor.solve(kept.data());
  for (size_t k = 0; k < kept.size(); ++k) step[factor.members()[k]] = kept[k];
  return step;
}

std::vector<double> Quadratic::by_conjugate_gradients(std::vector<double> descent) const {
  const size_t d = design_.columns(), width = design_.width();
  const double total = std::accumulate(weights_.begin(), weights_.end(), 0.0);
  std::vector<double> scales(width), step(width), direction(width), scores(rows_.size());
  // The preconditioner is a damped diagonal, which evens out the scales.
  for (size_t j = 0; j < d; ++j) scales[j] = 1 / (1 + total / 10 * design_.spread(j));
  scales[d] = 10 / intercept_curvature_;

  double goal = 0, last_size = 1;
  for (int iteration = 0; iteration < 500; ++iteration) {
    double size = 0;
    for (size_t j = 0; j < width; ++j) size += descent[j] * scales[j] * descent[j];
    if (iteration == 0) goal = size / 100;  // a tenth of the gradient may be left
    if (size <= goal) break;
    const double memory = size / last_size;
    for (size_t j = 0; j < width; ++j)
      direction[j] = scales[j] * descent[j] + memory * direction[j];
    last_size = size;

    design_.multiply(rows_, direction.data(), scores.data());
    for (size_t k = 0; k < rows_.size(); ++k) scores[k] *= weights_[k];
    std::vector<double> image = design_.sum_rows(rows_, scores.data());
    for (size_t j = 0; j < d; ++j) image[j] += direction[j];
    if (rows_.empty()) image[d] = direction[d];
    const double curvature = std::inner_product(image.begin(), image.end(), direction.begin(), 0.0);
    if (!(curvature > 0)) break;
    const double length = size / curvature;
    for (size_t j = 0; j < width; ++j) {
      step[j] += length * direction[j];
      descent[j] -= length * image[j];
    }
  }
  return step;
}

}  // namespace classica::svm
