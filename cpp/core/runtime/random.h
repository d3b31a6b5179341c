#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <utility>

namespace classica {

// The SplitMix64 finaliser (Steele, Lea and Flood 2014).
constexpr uint64_t mix_bits(uint64_t x) {
  x = (x ^ (x >> 30)) * 0xbf58476d1ce4e5b9;
  x = (x ^ (x >> 27)) * 0x94d049bb133111eb;
  return x ^ (x >> 31);
}

// A random stream that gives the same numbers on every platform. Work that may run in parallel
// takes its own stream, Random(seed, index).
class Random {
 public:
  explicit Random(uint64_t seed, uint64_t index = 0)
      : state_(mix_bits(mix_bits(seed + kStep) + index * kStep)) {}

  uint64_t bits() { return mix_bits(state_ += kStep); }

  // Uniform on [0, 1).
  double uniform() { return static_cast<double>(bits() >> 11) * 0x1p-53; }

  // Uniform on [0, n): the top 32 bits of a 96-bit product, so the bias is under 2^-32.
  uint32_t below(uint32_t n) {
    const uint64_t x = bits();
    return static_cast<uint32_t>(((x >> 32) * n + (((x & 0xffffffff) * n) >> 32)) >> 32);
  }

  template <class T>
  void shuffle(std::span<T> items) {
    for (size_t left = items.size(); left > 1; --left) {
      std::swap(items[left - 1], items[below(static_cast<uint32_t>(left))]);
    }
  }

 private:
  static constexpr uint64_t kStep = 0x9e3779b97f4a7c15;
  uint64_t state_;
};

}  // namespace classica
