#pragma once

#include <cstddef>
#include <new>
#include <utility>
#include <vector>

namespace classica {

namespace detail {
void* allocate_block(size_t bytes);
void free_block(void* block) noexcept;

template <class T>
struct BufferAllocator {
  using value_type = T;

  BufferAllocator() = default;
  template <class U>
  BufferAllocator(const BufferAllocator<U>&) {}

  T* allocate(size_t n) { return static_cast<T*>(allocate_block(n * sizeof(T))); }
  void deallocate(T* block, size_t) noexcept { free_block(block); }
  template <class U>
  void construct(U* place) {
    new (place) U;
  }
  bool operator==(const BufferAllocator&) const = default;
};
}  // namespace detail

// A vector for bulk numbers: aligned to a cache line, on huge pages when large, and **not zeroed**
// unless a fill value is given.
template <class T>
using Buffer = std::vector<T, detail::BufferAllocator<T>>;

// Scratch space for at least n values. What the buffer held may be lost.
template <class T>
T* room_for(Buffer<T>& buffer, size_t n) {
  if (buffer.size() < n) {
    buffer = Buffer<T>();
    buffer.resize(n);
  }
  return buffer.data();
}

}  // namespace classica
