#pragma once

// For *.simd.cpp files only.
//
// The linker keeps one copy of each inline function, and it may be the AVX one. So a kernel file
// keeps its code in an unnamed namespace, takes raw pointers and plain structs, and uses no
// containers or algorithms that the compiler might leave out of line. CI checks the objects.

#include <xsimd/xsimd.hpp>

#include "core/simd/dispatch.h"

#define CLASSICA_AVX2 (CLASSICA_SIMD_LEVEL == 1)
#define CLASSICA_AVX512 (CLASSICA_SIMD_LEVEL == 2)

// At global scope: CLASSICA_KERNELS(classica::Struct, .member = classica::function, ...)
#define CLASSICA_KERNELS(Kernels, ...)                                                         \
  template <>                                                                                  \
  const Kernels& classica::simd::compiled_kernels<Kernels, classica::simd::kCompiledLevel>() { \
    static constexpr Kernels kTable{__VA_ARGS__};                                              \
    return kTable;                                                                             \
  }

namespace classica::simd {

constexpr Level kCompiledLevel = static_cast<Level>(CLASSICA_SIMD_LEVEL);

// The widest vector of T at the level being compiled.
template <class T>
using Batch = xsimd::batch<T>;

}  // namespace classica::simd
