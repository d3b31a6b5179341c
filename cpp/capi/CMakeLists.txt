file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_library(classica_capi STATIC ${sources})
add_library(classica::capi ALIAS classica_capi)
target_include_directories(classica_capi PUBLIC "${PROJECT_SOURCE_DIR}/src/classica/include")
target_link_libraries(classica_capi PUBLIC classica_core)
# As one file, where headers are precompiled: that is, where only a cold build matters.
if(NOT CMAKE_DISABLE_PRECOMPILE_HEADERS)
  set_target_properties(classica_capi PROPERTIES UNITY_BUILD ON)
endif()
