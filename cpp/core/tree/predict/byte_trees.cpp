#include "core/tree/predict/byte_trees.h"

#include <algorithm>
#include <array>
#include <map>
#include <optional>
#include <utility>

#include "core/runtime/buffer.h"
#include "core/runtime/parallel.h"
#include "core/simd/dispatch.h"

namespace classica::tree {
namespace {

using Test = ByteProgram::Test;

constexpr size_t kBlockRows = ByteProgram::kBlockRows, kMostLeaves = ByteProgram::kMostLeaves;
constexpr size_t kMostThresholds = 254, kMostGroups = 128;
constexpr int32_t kMostLevels = 1 << 12;

}  // namespace

bool ByteTrees::suits(std::span<const TreeView> trees, std::span<const int32_t> n_levels) {
  size_t n_nodes = 0;
  for (const TreeView& tree : trees) {
    if (tree.nodes.size() > 2 * kMostLeaves) return false;
    n_nodes += tree.nodes.size();
    for (const Node& node : tree.nodes) {
      if (node.is_leaf()) continue;
      if (n_levels[node.feature()] > kMostLevels || std::isnan(node.value)) return false;
    }
  }
  const size_t most_nodes = simd::level() == simd::Level::kBaseline ? 128 : 512;
  return trees.size() >= 4 && n_nodes <= most_nodes * trees.size();
}

class ByteTrees::Compiler {
 public:
  Compiler(ByteTrees& model, std::span<const TreeView> trees, std::span<const int32_t> n_levels)
      : model_(model), n_levels_(n_levels) {
    for (const TreeView& tree : trees) {
      for (const Node& node : tree.nodes) {
        if (node.is_leaf() || node.test & Node::kCategorical) continue;
        numeric_[node.feature()].thresholds.push_back(node.value);
      }
    }
    for (auto& [feature, numeric] : numeric_) add_rulers(feature, numeric);
    model_.sets_.emplace_back();
    for (const TreeView& tree : trees) {
      const size_t first_test = model_.tests_.size(), first_value = model_.values_.size();
      const size_t first_step = model_.steps_.size(), n_tests = tree.nodes.size() / 2;
      add_node(tree, 0, 0, first_value);
      if (n_tests < ByteProgram::kTableSize && simd::level() == simd::Level::kAvx512) {
        add_steps(std::span(model_.tests_).last(n_tests));
      }
      model_.values_.resize(round_up(model_.values_.size(), ByteProgram::kTableSize));
      model_.trees_.push_back({first_test, n_tests, first_step, model_.steps_.size() - first_step,
                               first_value, model_.trees_.size() % model_.n_outputs_});
    }
    add_lanes();
    // A later set may have split a group, so the bits come last.
    for (size_t k = 0; k < level_tests_.size(); ++k) {
      const auto& [node, sets, grouping] = level_tests_[k];
      const auto& groups = model_.groupings_[grouping].group_of_level;
      for (uint32_t level = 0; level < groups.size(); ++level) {
        model_.sets_[k + 1].bits[groups[level] / 8] |= sends_right(*node, sets, level)
                                                       << groups[level] % 8;
      }
    }
  }

 private:
  struct Numeric {
    std::vector<double> thresholds;
    uint32_t first_plane;
  };
  struct LevelTest {
    const Node* node;
    const uint32_t* sets;
    size_t grouping;
  };

  uint32_t two_planes() { return (model_.n_planes_ += 2) - 2; }

  void add_rulers(uint32_t feature, Numeric& numeric) {
    std::vector<double>& all = numeric.thresholds;
    std::ranges::sort(all);
    all.erase(std::unique(all.begin(), all.end()), all.end());
    numeric.first_plane = model_.n_planes_;
    for (size_t first = 0; first < all.size(); first += kMostThresholds) {
      const auto some =
          std::span(all).subspan(first, std::min(kMostThresholds, all.size() - first));
      model_.rulers_.push_back({feature, two_planes(), Thresholds(some)});
    }
  }

  Test numeric_test(const Node& node) {
    const Numeric& numeric = numeric_[node.feature()];
    const size_t rank =
        std::ranges::lower_bound(numeric.thresholds, node.value) - numeric.thresholds.begin();
    const bool missing_right = node.test & Node::kMissingRight;
    // Planes compare as signed bytes, so they are offset by 128.
    return {static_cast<uint32_t>(numeric.first_plane + rank / kMostThresholds * 2 + missing_right),
            0,
            static_cast<uint8_t>(rank % kMostThresholds + !missing_right + 128),
            0,
            0,
            0};
  }

  // Splits the groups so that the node sends each one way. Fails if that makes too many.
  static bool refine(std::vector<uint8_t>& groups, const Node& node, const uint32_t* sets) {
    std::array<uint8_t, 2 * kMostGroups> renumbered{};  // plus one
    std::vector<uint8_t> finer(groups.size());
    size_t n_groups = 0;
    for (uint32_t level = 0; level < groups.size(); ++level) {
      uint8_t& number = renumbered[2 * groups[level] + sends_right(node, sets, level)];
      if (number == 0 && n_groups == kMostGroups) return false;
      if (number == 0) number = static_cast<uint8_t>(++n_groups);
      finer[level] = number - 1;
    }
    groups = std::move(finer);
    return true;
  }

  Test level_test(const Node& node, const uint32_t* sets) {
    auto& groupings = model_.groupings_;
    std::vector<size_t>& own = groupings_of_[node.feature()];
    const auto latest = std::span(own).last(std::min<size_t>(own.size(), 3));
    const auto found = std::ranges::find_if(
        latest, [&](size_t g) { return refine(groupings[g].group_of_level, node, sets); });
    const size_t chosen = found != latest.end() ? *found : groupings.size();
    if (chosen == groupings.size()) {
      own.push_back(chosen);
      groupings.push_back(
          {node.feature(), two_planes(), std::vector<uint8_t>(n_levels_[node.feature()] + 1)});
      refine(groupings.back().group_of_level, node, sets);
    }
    level_tests_.push_back({&node, sets, chosen});
    model_.sets_.emplace_back();
    return {groupings[chosen].plane, static_cast<uint32_t>(level_tests_.size()), 0, 0, 0, 0};
  }

  // NOLINTNEXTLINE(misc-no-recursion): the depth is under kMostLeaves
  void add_node(const TreeView& tree, size_t id, uint8_t depth, size_t first_value) {
    const Node& node = tree.nodes[id];
    if (node.is_leaf()) return model_.values_.push_back(node.value);
    const auto next_leaf = [&] {
      return static_cast<uint8_t>(model_.values_.size() - first_value);
    };
    const size_t at = model_.tests_.size();
    model_.tests_.push_back(node.test & Node::kCategorical ? level_test(node, tree.sets.data())
                                                           : numeric_test(node));
    model_.tests_[at].depth = depth;
    model_.tests_[at].node = next_leaf();
    add_node(tree, id + node.child, depth + 1, first_value);
    model_.tests_[at].right = next_leaf();
    add_node(tree, id + node.child + 1, depth + 1, first_value);
  }

  void add_steps(std::span<Test> tests) {
    auto& steps = model_.steps_;
    auto& tables = model_.tables_;
    const auto key = [](const Test& test) { return std::tuple(test.depth, test.plane, test.set); };
    std::ranges::sort(tests, {}, key);
    size_t head = 0;
    for (size_t k = 0; k < tests.size(); ++k) {
      const Test& test = tests[k];
      if (k == 0 || test.depth != tests[k - 1].depth) {
        head = steps.size();
        steps.push_back({0, 0});
        tables.emplace_back();
      }
      if (k == 0 || key(test) != key(tests[k - 1])) {
        ++steps[head].plane;
        steps.push_back({test.plane, test.set});
        // No byte is above 127, and no bit is in 0.
        std::ranges::fill(tables.emplace_back().entries, test.set ? 0 : 127);
      }
      tables[head].entries[test.node] = test.right;
      tables.back().entries[test.node] = test.set ? 255 : test.threshold;
    }
  }

  void add_lanes() {
    constexpr size_t kWidth = ByteProgram::kLaneTrees;
    const auto& trees = model_.trees_;
    const bool fits =
        model_.groupings_.empty() && model_.n_planes_ <= ByteProgram::kTableSize &&
        std::ranges::all_of(trees, [](const auto& tree) { return tree.n_tests < 128; });
    if (!fits || trees.size() < kWidth / 2 || simd::level() != simd::Level::kAvx512) return;
    ByteProgram::Lanes idle{};
    std::ranges::fill(idle.threshold, 127);
    model_.lanes_.resize(ceil_div(trees.size(), kWidth));
    for (size_t t = 0; t < trees.size(); ++t) {
      auto& lanes = model_.lanes_[t / kWidth];
      lanes.resize(std::max(lanes.size(), trees[t].n_tests), idle);
      for (size_t k = 0; k < trees[t].n_tests; ++k) {
        const Test& test = model_.tests_[trees[t].first_test + k];
        lanes[k].plane[t % kWidth] = static_cast<uint8_t>(test.plane);
        lanes[k].threshold[t % kWidth] = test.threshold;
        lanes[k].node[t % kWidth] = test.node;
        lanes[k].right[t % kWidth] = test.right;
      }
    }
  }

  ByteTrees& model_;
  std::span<const int32_t> n_levels_;
  std::map<uint32_t, Numeric> numeric_;
  std::map<uint32_t, std::vector<size_t>> groupings_of_;
  std::vector<LevelTest> level_tests_;
};

ByteTrees::ByteTrees(std::span<const TreeView> trees, std::span<const int32_t> n_levels,
                     size_t n_outputs)
    : n_outputs_(n_outputs) {
  Compiler(*this, trees, n_levels);
}

void ByteTrees::fill_planes(const Features& features, const SparseColumns* sparse, size_t begin,
                            size_t n, uint8_t* planes) const {
  double values[kBlockRows];
  uint32_t held = UINT32_MAX;
  const auto read = [&](uint32_t feature) {
    if (std::exchange(held, feature) == feature) return;
    if (!sparse) return features.columns[feature].read(begin, n, values);
    std::fill_n(values, n, 0);
    const auto rows = sparse->rows(feature);
    for (size_t k = std::ranges::lower_bound(rows, begin) - rows.begin();
         k < rows.size() && rows[k] < begin + n; ++k) {
      values[rows[k] - begin] = sparse->values(feature)[k];
    }
  };
  for (const Ruler& ruler : rulers_) {
    uint8_t *low = planes + ruler.plane * kBlockRows, *high = low + kBlockRows;
    read(ruler.feature);
    ruler.thresholds.count_below(values, n, 255, high);
    for (size_t i = 0; i < n; ++i) low[i] = (high[i] += 128) + 1;
  }
  for (const Grouping& grouping : groupings_) {
    uint8_t *bytes = planes + grouping.plane * kBlockRows, *bits = bytes + kBlockRows;
    const uint8_t* groups = grouping.group_of_level.data();
    const int32_t n_levels = features.n_levels[grouping.feature];
    read(grouping.feature);
    for (size_t i = 0; i < n; ++i) {
      const uint8_t group = groups[level_code(values[i], n_levels)];
      bytes[i] = group / 8;
      bits[i] = 1 << group % 8;
    }
  }
}

void ByteTrees::add_prediction(const double* row, double* out) const {
  ByteProgram::Table bytes{};
  for (const Ruler& ruler : rulers_) {
    const double value = row[ruler.feature];
    const uint8_t high = (std::isnan(value) ? 255 : ruler.thresholds.count_below(value)) + 128;
    bytes.entries[ruler.plane] = high + 1;
    bytes.entries[ruler.plane + 1] = high;
  }
  const auto find_leaves = simd::kernels<ByteTreeKernels>().find_row_leaves;
  uint8_t leaves[ByteProgram::kLaneTrees];
  std::span rest(trees_);
  for (const auto& lanes : lanes_) {
    find_leaves(lanes.data(), lanes.size(), bytes, leaves);
    const size_t n = std::min(rest.size(), ByteProgram::kLaneTrees);
    const auto value = [&](size_t k) { return values_[rest[k].first_value + leaves[k]]; };
    if (n_outputs_ == 1) {
      double sum = *out;
      for (size_t k = 0; k < n; ++k) sum += value(k);
      *out = sum;
    } else {
      for (size_t k = 0; k < n; ++k) out[rest[k].output] += value(k);
    }
    rest = rest.subspan(n);
  }
}

void ByteTrees::add_predictions(const Context& context, const Features& features,
                                double* out) const {
  constexpr size_t kTreesBetweenChecks = 4096;
  std::optional<SparseColumns> sparse;
  if (features.is_sparse()) sparse.emplace(features);
  struct Scratch {
    Buffer<uint8_t> planes;
    Buffer<double> sums;
  };
  std::vector<Scratch> scratch(context.threads());
  parallel_chunks(context, features.n_rows, kBlockRows, [&](size_t begin, size_t end, int worker) {
    auto& [planes, sums] = scratch[worker];
    planes.resize(n_planes_ * kBlockRows, 0);
    sums.resize(n_outputs_ * kBlockRows, 0);
    const size_t n = end - begin;
    double* own = out + begin * n_outputs_;
    fill_planes(features, sparse ? &*sparse : nullptr, begin, n, planes.data());
    for (size_t k = 0; k < n_outputs_; ++k) {
      for (size_t i = 0; i < n; ++i) sums[k * kBlockRows + i] = own[i * n_outputs_ + k];
    }
    for (size_t first = 0; first < trees_.size(); first += kTreesBetweenChecks) {
      if (first > 0) context.checkpoint();
      simd::kernels<ByteTreeKernels>().add_trees(
          {tests_.data(), sets_.data(), steps_.data(), tables_.data(), values_.data()},
          &trees_[first], std::min(kTreesBetweenChecks, trees_.size() - first), planes.data(), n,
          sums.data());
    }
    for (size_t k = 0; k < n_outputs_; ++k) {
      for (size_t i = 0; i < n; ++i) own[i * n_outputs_ + k] = sums[k * kBlockRows + i];
    }
  });
}

}  // namespace classica::tree
