#pragma once

#include <algorithm>
#include <cstddef>

#include "core/runtime/context.h"

namespace classica {

namespace detail {
using TaskFunction = void (*)(const void* body, size_t task, int worker);
void run_tasks(const Context& context, size_t n_tasks, TaskFunction function, const void* body);
}  // namespace detail

// Runs body(task, worker) for each task below n_tasks, with a checkpoint before each.
//
// `worker` is below context.threads() and indexes per-thread scratch. Which worker runs a task
// varies, so a result may depend on `task` only. Worker w prefers tasks w, w + threads, ..., which
// keeps the data of repeated loops in one core's cache. The loop runs inline if it has one task,
// is nested in another, or finds the pool busy. The first exception is rethrown to the caller.
template <class Body>
void parallel_for(const Context& context, size_t n_tasks, const Body& body) {
  const detail::TaskFunction function = [](const void* erased, size_t task, int worker) {
    (*static_cast<const Body*>(erased))(task, worker);
  };
  detail::run_tasks(context, n_tasks, function, &body);
}

constexpr size_t ceil_div(size_t a, size_t b) { return (a + b - 1) / b; }
constexpr size_t round_up(size_t a, size_t b) { return ceil_div(a, b) * b; }

// Runs body(begin, end, worker) over [0, n) in chunks whose borders ignore the thread count.
template <class Body>
void parallel_chunks(const Context& context, size_t n, size_t chunk, const Body& body) {
  parallel_for(context, ceil_div(n, chunk), [&](size_t task, int worker) {
    body(task * chunk, std::min(n, (task + 1) * chunk), worker);
  });
}

}  // namespace classica
