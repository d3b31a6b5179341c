#pragma once

// An exponential for arguments that are not positive, at about half the cost of xsimd's general
// one. For *.simd.cpp files only.

#include "core/simd/kernel.h"

namespace classica::simd {
namespace {  // NOLINT: each instruction set needs its own copy

constexpr double kLog2 = 0.6931471805599453;

// The Taylor series of 2^x, from the term of power `Power` on.
template <int Power, int Last, class T>
inline Batch<T> power_series(Batch<T> x, double coefficient) {
  const Batch<T> term(static_cast<T>(coefficient));
  if constexpr (Power == Last) {
    return term;
  } else {
    return xsimd::fma(power_series<Power + 1, Last>(x, coefficient * kLog2 / (Power + 1)), x, term);
  }
}

// 2^min(x, 0), to the last bit or two. It levels off before products of it could be subnormal.
template <class T>
inline Batch<T> power_of_two(Batch<T> x) {
  using B = Batch<T>;
  using Integer = xsimd::as_integer_t<T>;
  constexpr bool kSingle = sizeof(T) == 4;
  x = xsimd::min(xsimd::max(x, B(kSingle ? -64 : -900)), B(0));
  const B rounder(static_cast<T>(kSingle ? 0x1.8p23 : 0x1.8p52));
  const B whole = x + rounder;  // its low bits hold the nearest integer
  const B fraction = power_series<0, kSingle ? 6 : 12>(x - (whole - rounder), 1.0);
  const auto exponent = xsimd::bitwise_cast<Integer>(whole) << (kSingle ? 23 : 52);
  return xsimd::bitwise_cast<T>(xsimd::bitwise_cast<Integer>(fraction) + exponent);
}

// exp(-rate * |x|)
template <class T>
inline Batch<T> decay(Batch<T> x, double rate = 1) {
  return power_of_two(xsimd::abs(x) * static_cast<T>(-rate / kLog2));
}

}  // namespace
}  // namespace classica::simd
