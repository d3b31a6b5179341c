#include "core/runtime/context.h"

#include <algorithm>
#include <utility>

#include "core/runtime/cores.h"
#include "core/runtime/errors.h"

namespace classica {

Context::Context(int n_jobs, Poll poll)
    : threads_(std::clamp(n_jobs > 0 ? n_jobs : default_threads() + std::min(n_jobs + 1, 0), 1,
                          kMostThreads)),
      poll_(std::move(poll)) {}

void Context::throw_cancelled() { throw Cancelled(); }

void Context::poll_if_due() const {
  const auto now = std::chrono::steady_clock::now();
  if (now - last_poll_ < std::chrono::milliseconds(50)) return;
  last_poll_ = now;
  poll_(done());
}

}  // namespace classica
