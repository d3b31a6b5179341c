#include "core/runtime/buffer.h"

#include <cstdint>

#ifdef __linux__
#include <sys/mman.h>
#endif

namespace classica::detail {

constexpr std::align_val_t kCacheLine{64};

void* allocate_block(size_t bytes) {
  void* block = ::operator new(bytes, kCacheLine);
#ifdef __linux__
  // Huge pages spare most page faults and TLB misses. The advice may be refused at no harm.
  constexpr size_t kPage = 4096, kHugePage = 2 << 20;
  if (bytes >= kHugePage) {
    const size_t lead = kPage - reinterpret_cast<uintptr_t>(block) % kPage;
    madvise(static_cast<char*>(block) + lead, bytes - lead, MADV_HUGEPAGE);
  }
#endif
  return block;
}

void free_block(void* block) noexcept { ::operator delete(block, kCacheLine); }

}  // namespace classica::detail
