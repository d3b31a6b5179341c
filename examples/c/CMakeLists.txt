cmake_minimum_required(VERSION 3.20)
project(blobs LANGUAGES C)
set(CMAKE_C_STANDARD 99)

find_package(Python REQUIRED COMPONENTS Interpreter Development.Module)
execute_process(
  COMMAND "${Python_EXECUTABLE}" -c "import classica; print(classica.get_include())"
  OUTPUT_VARIABLE classica_DIR OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
find_package(classica CONFIG REQUIRED)

Python_add_library(blobs MODULE blobs.c)
target_link_libraries(blobs PRIVATE classica::headers)
