#pragma once

// Run-time choice of the instruction set.
//
// A header declares a struct of function pointers. A *.simd.cpp file, which is compiled once for
// each level, fills it with CLASSICA_KERNELS (see kernel.h). Callers use simd::kernels<Struct>().

namespace classica::simd {

// kBaseline is SSE2 on x86-64 and NEON on Arm. kAvx512 includes VBMI2 and VNNI (Ice Lake, Zen 4).
enum class Level { kBaseline, kAvx2, kAvx512 };

// The best level that the processor has.
Level supported_level();

// The level in use: the supported one, unless CLASSICA_SIMD names a lower one.
Level level();

const char* name_of(Level level);

template <class Kernels, Level>
const Kernels& compiled_kernels();

template <class Kernels>
const Kernels& kernels() {
#if defined(__x86_64__) || defined(_M_X64)
  const Level chosen = level();
  if (chosen == Level::kAvx512) return compiled_kernels<Kernels, Level::kAvx512>();
  if (chosen == Level::kAvx2) return compiled_kernels<Kernels, Level::kAvx2>();
#endif
  return compiled_kernels<Kernels, Level::kBaseline>();
}

}  // namespace classica::simd
