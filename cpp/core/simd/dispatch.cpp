#include "core/simd/dispatch.h"

#include <cstdlib>
#include <string>
#include <xsimd/config/xsimd_cpuid.hpp>

#include "core/runtime/errors.h"

namespace classica::simd {
namespace {

Level choose_level() {
  const char* forced = std::getenv("CLASSICA_SIMD");
  if (!forced || !*forced) return supported_level();
  std::string choices;
  for (int index = 0; index <= static_cast<int>(supported_level()); ++index) {
    const std::string name = name_of(static_cast<Level>(index));
    if (name == forced) return static_cast<Level>(index);
    choices += (index ? ", " : "") + name;
  }
  throw InvalidInput("CLASSICA_SIMD is '" + std::string(forced) + "', but this processor runs " +
                     choices + ". Set it to one of those, or unset it.");
}

}  // namespace

Level supported_level() {
  const auto has = xsimd::available_architectures();
  if (!has.fma3_avx2) return Level::kBaseline;
  return has.avx512vnni_vbmi2 && has.avx512vbmi && has.avx512bw ? Level::kAvx512 : Level::kAvx2;
}

Level level() {
  static const Level chosen = choose_level();
  return chosen;
}

const char* name_of(Level level) {
  constexpr const char* kNames[] = {"baseline", "avx2", "avx512"};
  return kNames[static_cast<int>(level)];
}

}  // namespace classica::simd
