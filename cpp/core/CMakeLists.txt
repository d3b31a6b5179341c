find_package(Threads REQUIRED)

find_package(xsimd 14 QUIET)
if(NOT xsimd_FOUND)
  if(NOT CLASSICA_XSIMD_HEADERS AND NOT Python_EXECUTABLE)
    message(FATAL_ERROR "Install xsimd 14, or set CLASSICA_XSIMD_HEADERS to the folder above xsimd/.")
  elseif(NOT CLASSICA_XSIMD_HEADERS)
    execute_process(
      COMMAND "${Python_EXECUTABLE}" -c "import pythran; print(pythran.get_include())"
      OUTPUT_VARIABLE CLASSICA_XSIMD_HEADERS OUTPUT_STRIP_TRAILING_WHITESPACE
      COMMAND_ERROR_IS_FATAL ANY)
    cmake_path(CONVERT "${CLASSICA_XSIMD_HEADERS}" TO_CMAKE_PATH_LIST CLASSICA_XSIMD_HEADERS)
  endif()
  add_library(xsimd INTERFACE IMPORTED)
  target_include_directories(xsimd INTERFACE "${CLASSICA_XSIMD_HEADERS}")
endif()

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
file(GLOB_RECURSE kernels CONFIGURE_DEPENDS *.simd.cpp)
list(REMOVE_ITEM sources ${kernels})

add_library(classica_core STATIC ${sources})
target_include_directories(classica_core PUBLIC ..)
target_compile_features(classica_core PUBLIC cxx_std_20)
target_link_libraries(classica_core PUBLIC Threads::Threads PRIVATE xsimd)
target_precompile_headers(classica_core PRIVATE
  <algorithm> <array> <atomic> <bit> <chrono> <cmath> <cstring> <functional> <memory> <numeric>
  <optional> <span> <stdexcept> <thread> <vector>)

# Compiles every *.simd.cpp for one instruction set.
function(add_simd_level name level)
  add_library(kernels_${name} OBJECT ${kernels})
  target_include_directories(kernels_${name} PRIVATE ..)
  target_link_libraries(kernels_${name} PRIVATE xsimd)
  target_precompile_headers(kernels_${name} PRIVATE <xsimd/xsimd.hpp>)
  target_compile_definitions(kernels_${name} PRIVATE CLASSICA_SIMD_LEVEL=${level})
  target_compile_options(kernels_${name} PRIVATE ${ARGN})
  # GCC 12 warns inside its own AVX-512 headers.
  target_compile_options(kernels_${name} PRIVATE
    "$<$<AND:$<CXX_COMPILER_ID:GNU>,$<EQUAL:${level},2>>:-Wno-maybe-uninitialized;-Wno-uninitialized>")
  target_sources(classica_core PRIVATE $<TARGET_OBJECTS:kernels_${name}>)
endfunction()

add_simd_level(baseline 0)

include(CheckCXXSourceCompiles)
check_cxx_source_compiles("
  #if !defined(__x86_64__) && !defined(_M_X64)
  #error
  #endif
  int main() {}" targets_x86_64)
if(targets_x86_64 AND MSVC)
  add_simd_level(avx2 1 /arch:AVX2 /D__FMA__)
  add_simd_level(avx512 2 /arch:AVX512 /D__FMA__ /D__AVX512IFMA__ /D__AVX512VBMI__
                 /D__AVX512VBMI2__ /D__AVX512VNNI__)
elseif(targets_x86_64)
  set(avx2 -mavx2 -mfma -mbmi -mbmi2 -mpopcnt)
  add_simd_level(avx2 1 ${avx2})
  add_simd_level(avx512 2 ${avx2} -mavx512f -mavx512cd -mavx512dq -mavx512bw -mavx512vl
                 -mavx512ifma -mavx512vbmi -mavx512vbmi2 -mavx512vnni)
endif()
