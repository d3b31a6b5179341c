#include "core/cluster/sums.h"

#include "core/distance/metric.h"

namespace classica::cluster {

ClusterSums::ClusterSums(const KMeansRows& rows, std::span<const double> weights, size_t k)
    : rows_(rows), weights_(weights), k_(k), counted_(rows.size(), -1) {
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
  constexpr size_t kBlock = 512;
  if (part.sums.empty()) {
    part.sums.assign(k_ * rows_.columns(), 0.0);
    part.weights.assign(k_, 0.0);
    part.counts.assign(k_, 0);
  }
  int32_t changed[kBlock];
  KMeansRows::Term terms[2 * kBlock];
  for (size_t first = begin; first < end; first += kBlock) {
    size_t n_changed = 0, n_terms = 0;
    for (size_t row = first; row < std::min(first + kBlock, end); ++row) {
      changed[n_changed] = static_cast<int32_t>(row);
      n_changed += labels[row] != counted_[row];
    }
    const auto add = [&](int32_t row, int32_t cluster, double weight, int count) {
      terms[n_terms++] = {row, cluster, weight};
      part.weights[cluster] += weight;
      part.counts[cluster] += count;
    };
    for (const int32_t row : std::span(changed, n_changed)) {
      const double weight = weights_.empty() ? 1 : weights_[row];
      const int32_t old = std::exchange(counted_[row], labels[row]);
      if (weight == 0) continue;
      part.has_changed = true;
      if (old >= 0 && (weight > heavy_ || rows_.is_remote(row))) {  // start the part afresh
        std::fill(&counted_[begin], &counted_[begin] + (end - begin), -1);
        part.sums.clear();
        return update(part, begin, end, labels);
      }
      if (old >= 0) add(row, old, -weight, -1);
      add(row, labels[row], weight, 1);
    }
    rows_.add({terms, n_terms}, part.sums.data());
  }
}

Means ClusterSums::means(std::span<const double> old_centres) const {
  const size_t d = rows_.columns();
  Means means{std::vector<double>(k_ * d, 0.0), std::vector<double>(k_, 0.0)};
  for (size_t c = 0; c < k_; ++c) {
    double* centre = &means.centres[c * d];
    for (const Part& part : parts_) {
      if (part.counts[c] == 0) continue;
      means.weights[c] += part.weights[c];
      for (size_t j = 0; j < d; ++j) centre[j] += part.sums[c * d + j];
    }
    const double weight = means.weights[c];
    if (weight == 0) std::copy_n(&old_centres[c * d], d, centre);
    for (size_t j = 0; j < d && weight > 0; ++j) centre[j] = rows_.origin()[j] + centre[j] / weight;
  }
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
