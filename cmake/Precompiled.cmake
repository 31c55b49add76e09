# A third of the compile time is parsing the same library headers, so they are parsed once.
# A source whose own options change the optimisation level or a predefined macro must set
# SKIP_PRECOMPILE_HEADERS, or the compiler warns that it cannot use them.
set(BORESIGHT_STANDARD_HEADERS
    algorithm array atomic bit charconv chrono cmath condition_variable cstring filesystem
    functional map memory mutex numeric optional set span string string_view thread tuple
    unordered_map utility variant vector)
list(TRANSFORM BORESIGHT_STANDARD_HEADERS REPLACE "(.+)" "<\\1>")

# A target that others name in boresight_reuse_headers.
function(boresight_precompile target)
  file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/empty.cpp CONTENT "")
  add_library(${target} OBJECT EXCLUDE_FROM_ALL ${PROJECT_BINARY_DIR}/empty.cpp)
  set_target_properties(${target} PROPERTIES UNITY_BUILD OFF)
  target_precompile_headers(${target} PRIVATE ${BORESIGHT_STANDARD_HEADERS} ${ARGN})
endfunction()

function(boresight_reuse_headers target headers)
  if(NOT CMAKE_DISABLE_PRECOMPILE_HEADERS)  # Or CMake warns.
    target_precompile_headers(${target} REUSE_FROM ${headers})
  endif()
endfunction()

if(CMAKE_CXX_COMPILER_ID STREQUAL GNU)
  add_compile_options($<$<COMPILE_LANGUAGE:CXX>:-fpch-preprocess>)  # For ccache.
else()
  set(CMAKE_DISABLE_PRECOMPILE_HEADERS ON)
endif()

boresight_precompile(module_headers)
if(BORESIGHT_TESTS)
  boresight_precompile(test_headers <gmock/gmock.h> <gtest/gtest.h>)
  target_link_libraries(test_headers PRIVATE third::gtest)
  target_compile_options(test_headers PRIVATE -O0)
endif()
