#include "core/runtime/cores.h"

#include <algorithm>
#include <atomic>
#include <climits>
#include <cmath>
#include <cstdlib>
#include <fstream>
#include <string>
#include <thread>

#ifdef __linux__
#include <sched.h>
#endif

namespace classica {
namespace {

std::atomic<int> thread_limit{INT_MAX};

int affinity_cores() {
#ifdef __linux__
  cpu_set_t allowed;
  if (sched_getaffinity(0, sizeof allowed, &allowed) == 0) return CPU_COUNT(&allowed);
#endif
  return std::max(1, static_cast<int>(std::thread::hardware_concurrency()));
}

int quota_cores(std::istream& quota_file, std::istream& period_file) {
  double quota = 0, period = 0;  // "max" and -1 both mean no quota
  if (!(quota_file >> quota && period_file >> period) || quota <= 0 || period <= 0) return INT_MAX;
  return static_cast<int>(std::ceil(quota / period));
}

// The tightest quota of this process's cgroup and its ancestors.
int cgroup_cores() {
  std::ifstream quota("/sys/fs/cgroup/cpu/cpu.cfs_quota_us");
  std::ifstream period("/sys/fs/cgroup/cpu/cpu.cfs_period_us");
  int cores = quota_cores(quota, period);

  std::ifstream membership("/proc/self/cgroup");
  std::string group = "/";
  for (std::string line; std::getline(membership, line);) {
    if (line.starts_with("0::/")) group = line.substr(3) + "/";
  }
  while (!group.empty()) {
    group.erase(group.rfind('/'));
    std::ifstream both("/sys/fs/cgroup" + group + "/cpu.max");
    cores = std::min(cores, quota_cores(both, both));
  }
  return cores;
}

int environment_cores() {
  const char* text = std::getenv("OMP_NUM_THREADS");
  const long count = text ? std::strtol(text, nullptr, 10) : 0;
  return count > 0 && count < INT_MAX ? static_cast<int>(count) : INT_MAX;
}

}  // namespace

int default_threads() {
  static const int quota = cgroup_cores();
  return std::min({affinity_cores(), quota, environment_cores(), thread_limit.load()});
}

void set_thread_limit(int limit) { thread_limit = std::max(1, limit); }

}  // namespace classica
