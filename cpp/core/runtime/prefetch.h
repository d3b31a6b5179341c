#pragma once

namespace classica {

// A hint that the address will be read soon.
static inline void prefetch([[maybe_unused]] const void* address) {
#ifdef __GNUC__
  __builtin_prefetch(address);
  asm volatile("");  // or GCC deletes the calls of a function that only prefetches
#endif
}

}  // namespace classica
