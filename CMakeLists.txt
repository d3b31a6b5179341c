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

option(CLASSICA_PYTHON "Build the extension module" ON)
option(CLASSICA_STANDALONE "Build examples/standalone, a program that checks the core" OFF)

if(CLASSICA_PYTHON)
  find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module)
  find_package(pybind11 CONFIG REQUIRED)
endif()

add_subdirectory(cpp/core)
add_subdirectory(cpp/capi)

if(CLASSICA_STANDALONE)
  add_executable(standalone examples/standalone/main.cpp)
  target_link_libraries(standalone PRIVATE classica::capi)
endif()

if(NOT CLASSICA_PYTHON)
  return()
endif()

file(GLOB bindings CONFIGURE_DEPENDS cpp/bindings/*.cpp)
pybind11_add_module(_core NO_EXTRAS ${bindings})
target_link_libraries(_core PRIVATE classica::capi)
target_precompile_headers(_core PRIVATE <pybind11/numpy.h> <pybind11/pybind11.h> <span>)
install(TARGETS _core DESTINATION classica)
