# For find_package(classica CONFIG), with classica_DIR set to the result of classica.get_include().
if(NOT TARGET classica::headers)
  add_library(classica::headers INTERFACE IMPORTED)
  target_include_directories(classica::headers INTERFACE "${CMAKE_CURRENT_LIST_DIR}")
endif()
