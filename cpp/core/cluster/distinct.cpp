#include "core/cluster/distinct.h"

#include <bit>

#include "core/runtime/random.h"

namespace classica::cluster {

Distinct find_distinct(const Context& context, PointsView rows) {
  const size_t n = rows.rows, d = rows.columns;
  Distinct result;
  result.point_of_row.resize(n);
  rows.visit([&](const auto* values) {
    Buffer<uint64_t> hashes(n);
    parallel_chunks(context, n, rows_per_task(d), [&](size_t begin, size_t end, int) {
      for (size_t i = begin; i < end; ++i) {
        uint64_t hash = 0;
        for (size_t j = 0; j < d; ++j) {  // adding 0 turns -0 into 0
          hash +=
              mix_bits(std::bit_cast<uint64_t>(values[i * d + j] + 0.0) + j * 0x9e3779b97f4a7c15);
        }
        hashes[i] = hash;
      }
    });
    // Each task owns the rows with some leading bits, so that its table stays in the cache.
    const size_t n_tasks = std::min<size_t>(std::bit_ceil(ceil_div(n, 1 << 16)), 16);
    std::vector<std::vector<int32_t>> owned(n_tasks);
    for (size_t i = 0; i < n; ++i) owned[(hashes[i] >> 60) % n_tasks].push_back(i);
    parallel_for(context, n_tasks, [&](size_t task, int) {
      const size_t mask = std::bit_ceil(3 * owned[task].size() + 1) - 1;
      Buffer<int32_t> table(mask + 1, -1);
      for (const int32_t i : owned[task]) {
        const auto is_same = [&](int32_t other) {
          const auto* row = values + i * d;
          return hashes[other] == hashes[i] && std::equal(row, row + d, values + other * d);
        };
        size_t slot = hashes[i] & mask;
        while (table[slot] >= 0 && !is_same(table[slot])) slot = (slot + 1) & mask;
        if (table[slot] < 0) table[slot] = i;
        result.point_of_row[i] = table[slot];
      }
    });
  });
  for (size_t i = 0; i < n; ++i) {
    int32_t& point = result.point_of_row[i];
    const bool is_first = static_cast<size_t>(point) == i;
    point = is_first ? static_cast<int32_t>(result.first_rows.size()) : result.point_of_row[point];
    if (is_first) result.first_rows.push_back(static_cast<int32_t>(i));
  }
  return result;
}

}  // namespace classica::cluster
