cmake_minimum_required(VERSION 3.25)
project(boresight VERSION 0.1.0 LANGUAGES C CXX)

option(BORESIGHT_PYTHON "Build the Python extension" OFF)
option(BORESIGHT_TESTS "Build the C++ tests and benchmarks" OFF)
option(BORESIGHT_WERROR "Fail on compiler warnings" OFF)
option(BORESIGHT_FUZZ "Build the libFuzzer targets (Clang only)" OFF)
option(BORESIGHT_MANYLINUX "Link the engine and libstdc++ into the extension, for ./run wheel" OFF)
option(BORESIGHT_SYSTEM_LIBRARIES "Use installed libraries in place of the pinned ones" OFF)
set(BORESIGHT_SANITIZE "" CACHE STRING "Sanitizers, as for -fsanitize=")
set(BORESIGHT_LIBRARIES_DIR "${PROJECT_BINARY_DIR}/libraries" CACHE PATH
    "Where the pinned libraries are unpacked")

if(NOT CMAKE_BUILD_TYPE AND PROJECT_IS_TOP_LEVEL)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()

include(cmake/Compiler.cmake)
include(cmake/Libraries.cmake)
include(cmake/Precompiled.cmake)
include(cmake/Modules.cmake)

# The one library that ships. Each module adds its objects to it.
add_library(boresight SHARED)
add_library(boresight::boresight ALIAS boresight)
target_compile_features(boresight PUBLIC cxx_std_20)
target_include_directories(boresight PUBLIC
  $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/src> $<INSTALL_INTERFACE:include>)
if(CMAKE_SYSTEM_NAME STREQUAL Linux)
  target_link_options(boresight PRIVATE LINKER:--exclude-libs,ALL LINKER:-Bsymbolic-functions)
  # A linker with a sysroot, as conda's is, does not follow our library's RPATH.
  target_link_options(boresight INTERFACE
                      $<BUILD_INTERFACE:LINKER:-rpath-link=${BORESIGHT_LIBRARIES_DIR}/lib>)
endif()

if(BORESIGHT_TESTS)
  enable_testing()
endif()
file(GLOB modules CONFIGURE_DEPENDS src/boresight/*/CMakeLists.txt)
# The linker keeps the first copy of each inline function, and cli's are not optimised.
list(REMOVE_ITEM modules ${PROJECT_SOURCE_DIR}/src/boresight/cli/CMakeLists.txt)
list(APPEND modules ${PROJECT_SOURCE_DIR}/src/boresight/cli/CMakeLists.txt)
foreach(module IN LISTS modules)
  cmake_path(GET module PARENT_PATH folder)
  add_subdirectory(${folder})
  cmake_path(GET folder FILENAME name)
  list(APPEND BORESIGHT_MODULES boresight_${name})
endforeach()

if(BORESIGHT_PYTHON)
  add_subdirectory(python/bindings)
endif()
if(BORESIGHT_TESTS)
  add_subdirectory(benchmarks)
endif()
include(cmake/Install.cmake)
