#include "core/runtime/parallel.h"

#include <atomic>
#include <condition_variable>
#include <exception>
#include <mutex>
#include <utility>

#ifndef _WIN32
#include <pthread.h>
#endif
#if defined(__x86_64__) || defined(_M_X64)
#include <emmintrin.h>
#endif

namespace classica::detail {
namespace {

using namespace std::chrono_literals;

// Spins until `ready`, for at most `patience`. It yields often, in case cores are oversubscribed.
template <class Ready>
bool spin_until(const Ready& ready, std::chrono::microseconds patience) {
  const auto deadline = std::chrono::steady_clock::now() + patience;
  do {
    for (int spin = 0; spin < 128; ++spin) {
      if (ready()) return true;
#if defined(__x86_64__) || defined(_M_X64)
      _mm_pause();
#endif
    }
    std::this_thread::yield();
  } while (std::chrono::steady_clock::now() < deadline);
  return false;
}

struct Loop {
  const Context* context;
  size_t n_tasks;
  TaskFunction function;
  const void* body;
  int threads;
};

// Runs one loop at a time. Workers join a loop while it is open, so that the caller never waits
// for a sleeping thread to wake. The pool is never destroyed: its threads end with the process.
class Pool {
 public:
  // Returns false, having run nothing, if another loop holds the pool.
  bool try_run(const Loop& loop) {
    if (busy_.exchange(true, std::memory_order_acquire)) return false;
    loop_ = loop;
    failed_.store(false, std::memory_order_relaxed);
    for (int lane = 0; lane < loop.threads; ++lane) {
      lanes_[lane].next.store(lane, std::memory_order_relaxed);
    }
    guard([&] {
      for (; n_threads_ < loop.threads; ++n_threads_) {
        std::thread(&Pool::serve, this, n_threads_).detach();
      }
    });
    open_loop();
    work(0);
    close_loop();
    const std::exception_ptr error = std::exchange(error_, nullptr);
    busy_.store(false, std::memory_order_release);
    if (error) std::rethrow_exception(error);
    return true;
  }

 private:
  // The gate packs the loop's number, its thread count, an open flag and the workers inside.
  static constexpr uint64_t kInside = 0x7fff, kOpen = 0x8000;
  static uint64_t number(uint64_t gate) { return gate >> 32; }
  static int threads(uint64_t gate) { return static_cast<int>((gate >> 16) & 0xffff); }

  void open_loop() {
    gate_ = (number(gate_) + 1) << 32 | static_cast<uint64_t>(loop_.threads) << 16 | kOpen;
    if (sleepers_ > 0) {
      const std::lock_guard lock(mutex_);
      wake_.notify_all();
    }
  }

  void close_loop() {
    gate_ &= ~kOpen;
    const auto empty = [&] { return (gate_.load(std::memory_order_acquire) & kInside) == 0; };
    while (!empty() && !spin_until(empty, 500us)) {
      guard([&] { loop_.context->checkpoint(); });
      std::this_thread::sleep_for(50us);
    }
  }

  void serve(int worker) {
    for (uint64_t served = 0;;) {
      uint64_t gate = 0;
      const auto invited = [&] {
        gate = gate_;
        return number(gate) != served && worker < threads(gate);
      };
      if (!spin_until(invited, 200us)) {
        std::unique_lock lock(mutex_);
        ++sleepers_;
        wake_.wait(lock, invited);
        --sleepers_;
      }
      if (gate & kOpen) {
        if (!gate_.compare_exchange_strong(gate, gate + 1)) continue;
        work(worker);
        --gate_;
      }
      served = number(gate);
    }
  }

  // Drains this worker's lane of tasks, then helps with the others.
  void work(int worker) {
    guard([&] {
      for (int step = 0; step < loop_.threads; ++step) {
        std::atomic<size_t>& next = lanes_[(worker + step) % loop_.threads].next;
        while (next.load(std::memory_order_relaxed) < loop_.n_tasks) {
          const size_t task = next.fetch_add(loop_.threads, std::memory_order_relaxed);
          if (task >= loop_.n_tasks) break;
          loop_.context->checkpoint();
          loop_.function(loop_.body, task, worker);
        }
      }
    });
  }

  // Keeps the first exception, and cancels the tasks that are still running.
  template <class Action>
  void guard(const Action& action) {
    try {
      action();
    } catch (...) {
      if (!failed_.exchange(true)) error_ = std::current_exception();
      loop_.context->cancel();
    }
  }

  struct alignas(64) Lane {
    std::atomic<size_t> next;
  };

  Lane lanes_[Context::kMostThreads];
  std::atomic<uint64_t> gate_{0};
  Loop loop_{};
  alignas(64) std::atomic<bool> busy_{false};
  std::atomic<bool> failed_{false};
  std::atomic<int> sleepers_{0};
  int n_threads_ = 1;
  std::exception_ptr error_;
  std::mutex mutex_;
  std::condition_variable wake_;
};

Pool& pool() {
  static Pool* current = [] {
#ifndef _WIN32
    // A forked child has none of the workers, so it abandons the pool and starts another.
    pthread_atfork(nullptr, nullptr, [] { current = new Pool; });
#endif
    return new Pool;
  }();
  return *current;
}

}  // namespace

void run_tasks(const Context& context, size_t n_tasks, TaskFunction function, const void* body) {
  const int threads = static_cast<int>(std::min<size_t>(context.threads(), n_tasks));
  if (threads > 1 && pool().try_run({&context, n_tasks, function, body, threads})) return;
  for (size_t task = 0; task < n_tasks; ++task) {
    context.checkpoint();
    function(body, task, 0);
  }
}

}  // namespace classica::detail
