#include "core/linear/cholesky.h"

#include <algorithm>
#include <cmath>
#include <utility>

namespace classica::linear {
namespace {

struct Rotation {
  double cosine, sine;

  // Rotates (carried, row[1]); the first result goes to row[0].
  void apply(double* row, double& carried) const {
    const double next = row[1];
    row[0] = cosine * carried + sine * next;
    carried = cosine * next - sine * carried;
  }
};

}  // namespace

std::vector<size_t> Cholesky::append(const Context& context, Gram gram,
                                     std::span<const size_t> columns) {
  std::vector<size_t> left_out;
  // Four new rows share each reading of the factor.
  for (size_t done = 0; done < columns.size(); done += 4) {
    context.checkpoint();
    const size_t count = std::min<size_t>(4, columns.size() - done), known = members_.size();
    std::vector<double> fresh[4];
    const double* solved[4];
    for (size_t k = 0; k < count; ++k) {
      fresh[k].reserve(known + 4);
      for (const size_t member : members_) fresh[k].push_back(gram.rows[columns[done + k]][member]);
    }
    for (size_t k = 0; k < 4; ++k) solved[k] = fresh[std::min(k, count - 1)].data();
    for (size_t i = 0; i < known; ++i) {
      double dots[4];
      kernels_->dot4(rows_[i].data(), solved, i, dots);
      const double inverse = 1 / rows_[i][i];
      for (size_t k = 0; k < count; ++k) fresh[k][i] = (fresh[k][i] - dots[k]) * inverse;
    }
    for (size_t k = 0; k < count; ++k) {
      const size_t column = columns[done + k];
      std::vector<double>& row = fresh[k];
      while (row.size() < members_.size()) row.push_back(gram.rows[column][members_[row.size()]]);
      solve_lower(row.data(), known);
      const double own = gram.rows[column][column] + gram.ridge;
      const double pivot = own - kernels_->dot(row.data(), row.data(), row.size());
      if (is_independent(gram, row, pivot, own)) {
        row.push_back(std::sqrt(pivot));
        rows_.push_back(std::move(row));
        members_.push_back(column);
      } else {
        left_out.push_back(column);
      }
    }
  }
  return left_out;
}

// The pivot is the squared length of the column less its projection on the members. Its rounding
// error grows with the squared lengths of the terms in that difference.
bool Cholesky::is_independent(Gram gram, const std::vector<double>& row, double pivot,
                              double own) const {
  constexpr double kRounding = 1e-13, kBeyondDoubt = 1e-4;
  if (!(pivot > kRounding * own)) return false;
  if (pivot > kBeyondDoubt * own) return true;
  std::vector<double> coefs = row;
  solve_upper(coefs.data());
  double terms = own;
  for (size_t i = 0; i < coefs.size(); ++i) {
    terms += coefs[i] * coefs[i] * gram.rows[members_[i]][members_[i]];
  }
  return pivot > kRounding * terms;
}

// Givens rotations restore the triangle. Each row is a chain of dependent steps, so four rows
// advance together.
void Cholesky::remove(size_t position) {
  members_.erase(members_.begin() + position);
  rows_.erase(rows_.begin() + position);
  std::vector<Rotation> rotations(rows_.size());
  for (size_t first = position; first < rows_.size(); first += 4) {
    const size_t count = std::min<size_t>(4, rows_.size() - first);
    double* rows[4] = {};
    double carried[4] = {};
    for (size_t k = 0; k < count; ++k) {
      rows[k] = rows_[first + k].data();
      carried[k] = rows[k][position];
    }
    const size_t shared = count == 4 ? first : position;
    for (size_t j = position; j < shared; ++j) {
      const Rotation rotation = rotations[j];
      for (size_t k = 0; k < 4; ++k) rotation.apply(rows[k] + j, carried[k]);
    }
    for (size_t k = 0; k < count; ++k) {
      const size_t i = first + k;
      for (size_t j = shared; j < i; ++j) rotations[j].apply(rows[k] + j, carried[k]);
      const double last = rows[k][i + 1];
      rows[k][i] = std::sqrt(carried[k] * carried[k] + last * last);
      rotations[i] = {carried[k] / rows[k][i], last / rows[k][i]};
      rows_[i].pop_back();
    }
  }
}

void Cholesky::clear() {
  members_.clear();
  rows_.clear();
}

void Cholesky::solve(double* x) const {
  solve_lower(x, 0);
  solve_upper(x);
}

void Cholesky::solve_lower(double* x, size_t from) const {
  size_t i = from;
  for (; i + 4 <= rows_.size(); i += 4) {
    const double* rows[4];
    double dots[4];
    for (size_t k = 0; k < 4; ++k) rows[k] = rows_[i + k].data();
    kernels_->dot4(x, rows, i, dots);
    for (size_t k = 0; k < 4; ++k) {
      for (size_t j = i; j < i + k; ++j) dots[k] += rows[k][j] * x[j];
      x[i + k] = (x[i + k] - dots[k]) / rows[k][i + k];
    }
  }
  for (; i < rows_.size(); ++i) x[i] = (x[i] - kernels_->dot(rows_[i].data(), x, i)) / rows_[i][i];
}

void Cholesky::solve_upper(double* x) const {
  size_t end = rows_.size();
  for (; end >= 4; end -= 4) {
    const double* rows[4];
    double factors[4];
    for (size_t k = 0; k < 4; ++k) {
      const size_t i = end - 1 - k;
      rows[k] = rows_[i].data();
      factors[k] = -(x[i] /= rows[k][i]);
      for (size_t j = end - 4; j < i; ++j) x[j] += factors[k] * rows[k][j];
    }
    kernels_->add_scaled4(factors, rows, x, end - 4);
  }
  while (end-- > 0) kernels_->add_scaled(-(x[end] /= rows_[end][end]), rows_[end].data(), x, end);
}

}  // namespace classica::linear
