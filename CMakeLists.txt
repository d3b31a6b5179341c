cmake_minimum_required(VERSION 3.20)
project(classica LANGUAGES CXX)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)

# Precompiled headers shorten a cold build, but defeat ccache and clang-tidy.
if(NOT SKBUILD AND NOT DEFINED CMAKE_DISABLE_PRECOMPILE_HEADERS)
  set(CMAKE_DISABLE_PRECOMPILE_HEADERS ON)
endif()

if(MSVC)
  add_compile_options(/bigobj /utf-8 /Zc:preprocessor /wd4068)  # 4068: GCC's pragmas
else()
  # A multiply and an add are fused only where the code says so.
  add_compile_options(-Wall -Wextra -ffp-contract=off -fno-math-errno)
endif()

find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module)
find_package(pybind11 CONFIG REQUIRED)

add_subdirectory(cpp/core)

file(GLOB bindings CONFIGURE_DEPENDS cpp/bindings/*.cpp)
pybind11_add_module(_core NO_EXTRAS ${bindings})
target_link_libraries(_core PRIVATE classica_core)
target_precompile_headers(_core PRIVATE <pybind11/numpy.h> <pybind11/pybind11.h> <span>)
install(TARGETS _core DESTINATION classica)
