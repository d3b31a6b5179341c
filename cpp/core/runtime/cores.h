#pragma once

namespace classica {

// The least of the CPU affinity, the cgroup quota, OMP_NUM_THREADS and the thread limit.
int default_threads();

// Caps default_threads() for the whole process; threadpoolctl calls this.
void set_thread_limit(int limit);

}  // namespace classica
