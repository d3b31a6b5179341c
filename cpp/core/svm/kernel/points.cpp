#include "core/svm/kernel/points.h"

#include <cmath>
#include <numbers>

namespace classica::svm {

PointMap::PointMap(const Kernel& kernel, size_t columns, bool sparse)
    : kernel(kernel), sparse(sparse) {
  const bool has_coef0 =
      kernel.kind == KernelKind::kPolynomial || kernel.kind == KernelKind::kSigmoid;
  centers_by_offset = sparse && has_coef0;
  if (kernel.kind == KernelKind::kPrecomputed) return;
  double factor = has_coef0 ? std::sqrt(kernel.gamma) : 1;
  if (kernel.kind == KernelKind::kRbf) factor = std::sqrt(2 * std::numbers::log2e * kernel.gamma);
  if (has_coef0) common_offset = kernel.coef0 / 2;
  center.resize(columns);
  factors.resize(columns);
  for (size_t j = 0; j < columns; ++j) {
    center[j] = kernel.center ? kernel.center[j] : 0;
    factors[j] = kernel.scale ? factor / kernel.scale[j] : factor;
    if (centers_by_offset) {
      common_offset += center[j] * factors[j] * center[j] * factors[j] / 2;
    } else if (center[j] != 0) {
      filled.push_back(static_cast<int32_t>(j));
    }
  }
}

template <class T>
Points<T>::Points(const PointMap& map, const Rows& rows, std::span<const int32_t> which)
    : map_(&map), rows_(rows), which_(which.begin(), which.end()), offsets_(which.size(), T{}) {
  if (map.kernel.kind == KernelKind::kPrecomputed) return;
  if (map.sparse) {
    size_t room = size() * map.filled.size();
    for (const int32_t row : which) {
      room += rows.is_sparse() ? rows.starts[row + 1] - rows.starts[row] : columns();
    }
    values_.resize(room);
    indices_.resize(room);
  } else {
    values_.resize(size() * columns());
  }
  for (size_t i = 0; i < size(); ++i) {
    offsets_[i] = static_cast<T>(map.common_offset);
    map.sparse ? add_sparse(i) : add_dense(i);
    if (map.kernel.kind == KernelKind::kRbf) offsets_[i] = static_cast<T>(-squared_norm(i) / 2);
  }
  if (map.sparse) values_.resize(starts_.back());
}

template <class T>
void Points<T>::add_dense(size_t i) {
  T* point = values_.data() + i * columns();
  const double *center = map_->center.data(), *factors = map_->factors.data();
  const auto set = [=](size_t j, double x) {
    point[j] = static_cast<T>((x - center[j]) * factors[j]);
  };
  if (rows_.is_sparse()) {
    for (size_t j = 0; j < columns(); ++j) set(j, 0);
  }
  rows_.for_each(which_[i], set);
}

template <class T>
void Points<T>::add_sparse(size_t i) {
  const PointMap& map = *map_;
  double offset = map.common_offset;
  const double *center = map.center.data(), *factors = map.factors.data();
  T* values = values_.data();
  int32_t* indices = indices_.data();
  size_t end = starts_.back();
  const auto append = [&](size_t j, double value) {
    values[end] = static_cast<T>(value);
    indices[end] = static_cast<int32_t>(j);
    end += value != 0;
  };
  const auto add = [&](size_t j, double x) { append(j, (x - center[j]) * factors[j]); };
  auto next = map.filled.begin();
  const auto fill_through = [&](size_t column) {
    for (; next != map.filled.end() && static_cast<size_t>(*next) <= column; ++next) {
      if (static_cast<size_t>(*next) < column) add(*next, 0);
    }
  };
  if (map.centers_by_offset) {
    rows_.for_each(which_[i], [&](size_t j, double x) {
      offset -= x * factors[j] * center[j] * factors[j];
      append(j, x * factors[j]);
    });
  } else if (map.filled.empty()) {
    rows_.for_each(which_[i], [&](size_t j, double x) { append(j, x * factors[j]); });
  } else {
    rows_.for_each(which_[i], [&](size_t j, double x) {
      fill_through(j);
      add(j, x);
    });
    fill_through(columns());
  }
  starts_.push_back(end);
  offsets_[i] = static_cast<T>(offset);
}

template <class T>
double Points<T>::squared_norm(size_t i) const {
  const T* values = map_->sparse ? sparse(i).values : dense(i);
  const size_t n = map_->sparse ? sparse(i).length : columns();
  double sums[4] = {};
  size_t j = 0;
  for (; j + 4 <= n; j += 4) {
    for (size_t k = 0; k < 4; ++k) sums[k] += static_cast<double>(values[j + k]) * values[j + k];
  }
  for (; j < n; ++j) sums[0] += static_cast<double>(values[j]) * values[j];
  return (sums[0] + sums[1]) + (sums[2] + sums[3]);
}

template <class T>
void Points<T>::read_given(size_t i, const int32_t* training_rows, size_t n, T* out,
                           size_t stride) const {
  rows_.visit([&](const auto* values) {
    const auto* row = values + which_[i] * rows_.stride;
    for (size_t k = 0; k < n; ++k) out[k * stride] = static_cast<T>(row[training_rows[k]]);
  });
}

template <class T>
double Points<T>::sensitivity(size_t i) const {
  const Kernel& kernel = map_->kernel;
  if (kernel.kind == KernelKind::kPrecomputed) {
    T own;
    read_given(i, &which_[i], 1, &own, 1);
    return std::abs(own);
  }
  if (kernel.kind == KernelKind::kRbf) return 1 - offsets_[i];
  const double argument = squared_norm(i) + 2 * std::abs(offsets_[i]);
  if (kernel.kind != KernelKind::kPolynomial) return argument;
  return kernel.degree * std::pow(argument, kernel.degree);
}

template class Points<float>;
template class Points<double>;

std::vector<int32_t> consecutive(size_t n) {
  std::vector<int32_t> numbers(n);
  for (size_t i = 0; i < n; ++i) numbers[i] = static_cast<int32_t>(i);
  return numbers;
}

}  // namespace classica::svm
