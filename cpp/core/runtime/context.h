#pragma once

#include <atomic>
#include <chrono>
#include <cstdint>
#include <functional>
#include <thread>

namespace classica {

// What a long call needs from its caller: a thread count, cancellation and a progress count.
class Context {
 public:
  static constexpr int kMostThreads = 256;

  // Called about every 50 ms with the units of work done, on the thread that made the context.
  // It cancels the call by throwing.
  using Poll = std::function<void(int64_t done)>;

  // n_jobs as in scikit-learn, except that 0 stands for None, and means all usable cores.
  explicit Context(int n_jobs = 0, Poll poll = {});

  int threads() const { return threads_; }

  // Throws if the call is cancelled. Any thread may call it; long loops must, every few ms.
  void checkpoint() const {
    if (cancelled_.load(std::memory_order_relaxed)) throw_cancelled();
    if (poll_ && std::this_thread::get_id() == owner_) poll_if_due();
  }

  void advance(int64_t units = 1) const { done_.fetch_add(units, std::memory_order_relaxed); }
  int64_t done() const { return done_.load(std::memory_order_relaxed); }
  void cancel() const { cancelled_ = true; }

 private:
  [[noreturn]] static void throw_cancelled();
  void poll_if_due() const;

  int threads_;
  Poll poll_;
  std::thread::id owner_ = std::this_thread::get_id();
  mutable std::chrono::steady_clock::time_point last_poll_ = std::chrono::steady_clock::now();
  mutable std::atomic<bool> cancelled_{false};
  mutable std::atomic<int64_t> done_{0};
};

}  // namespace classica
