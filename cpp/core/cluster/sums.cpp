#include "core/cluster/sums.h"

#include "core/distance/metric.h"
#include "core/simd/dispatch.h"

namespace classica::cluster {

ClusterSums::ClusterSums(const KMeansRows& rows, std::span<const double> weights, size_t k)
    : rows_(rows),
      weights_(weights),
      k_(k),
      stride_(round_up(rows.columns(), 8)),
      counted_(rows.size(), -1) {
  const size_t affordable = (size_t{1} << 20) / (k * rows.columns());
  const size_t n_parts =
      std::clamp<size_t>(std::min(rows.size() / (32 * k + 4096), affordable), 1, 32);
  part_size_ = ceil_div(rows.size(), n_parts);
  parts_.resize(ceil_div(rows.size(), part_size_));
  if (weights.empty()) return;
  heavy_ = kInfinity;
  for (const double weight : weights) heavy_ = weight > 0 ? std::min(heavy_, 1e6 * weight) : heavy_;
}

bool ClusterSums::update(const Context& context, const int32_t* labels) {
  parallel_chunks(context, rows_.size(), part_size_, [&](size_t begin, size_t end, int) {
    Part& part = parts_[begin / part_size_];
    part.has_changed = false;
    update(part, begin, end, labels);
  });
  return std::any_of(parts_.begin(), parts_.end(),
                     [](const Part& part) { return part.has_changed; });
}

void ClusterSums::update(Part& part, size_t begin, size_t end, const int32_t* labels) {
  constexpr size_t kBlock = 1024;
  if (part.sums.empty()) {
    part.sums.assign(k_ * stride_, 0.0);
    part.weights.assign(k_, 0.0);
    part.counts.assign(k_, 0);
  }
  int32_t changed[kBlock];
  KMeansRows::Transfer transfers[kBlock];
  const auto find_changes = simd::kernels<CentreKernels>().find_changes;
  const bool is_wary = rows_.may_have_remote_rows();
  for (size_t first = begin; first < end; first += kBlock) {
    const size_t n_changed =
        find_changes(counted_.data(), labels, first, std::min(first + kBlock, end), changed);
    size_t n_transfers = 0;
    for (const int32_t row : std::span(changed, n_changed)) {
      const double weight = weights_.empty() ? 1 : weights_[row];
      const int32_t to = labels[row], from = std::exchange(counted_[row], to);
      if (weight == 0) continue;
      transfers[n_transfers++] = {row, from, to, weight};
      part.weights[to] += weight;
      ++part.counts[to];
      if (from < 0) continue;
      if (weight > heavy_ || (is_wary && rows_.is_remote(row))) {  // start the part afresh
        std::fill(&counted_[begin], &counted_[begin] + (end - begin), -1);
        part.sums.clear();
        return update(part, begin, end, labels);
      }
      part.weights[from] -= weight;
      --part.counts[from];
    }
    part.has_changed |= n_transfers > 0;
    rows_.transfer({transfers, n_transfers}, part.sums.data(), stride_);
  }
}

Means ClusterSums::means(const Context& context, std::span<const double> old_centres) const {
  const size_t d = rows_.columns();
  Means means{std::vector<double>(k_ * d, 0.0), std::vector<double>(k_, 0.0)};
  const size_t chunk = ceil_div(1 << 15, d * parts_.size());
  parallel_chunks(context, k_, chunk, [&](size_t begin, size_t end, int) {
    for (size_t c = begin; c < end; ++c) {
      double* centre = &means.centres[c * d];
      double weight = 0;
      for (const Part& part : parts_) {
        if (part.counts[c] == 0) continue;
        weight += part.weights[c];
        for (size_t j = 0; j < d; ++j) centre[j] += part.sums[c * stride_ + j];
      }
      means.weights[c] = weight;
      if (weight == 0) std::copy_n(&old_centres[c * d], d, centre);
      if (weight == 0) continue;
      for (size_t j = 0; j < d; ++j) centre[j] = rows_.origin()[j] + centre[j] / weight;
    }
  });
  return means;
}

std::vector<int64_t> ClusterSums::counts() const {
  std::vector<int64_t> counts(k_, 0);
  for (const Part& part : parts_) {
    for (size_t c = 0; c < k_; ++c) counts[c] += part.counts[c];
  }
  return counts;
}

}  // namespace classica::cluster
