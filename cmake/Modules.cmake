# boresight_module(NAME [THREADED] [USES module...] [LIBRARIES target...] [PUBLIC header...]
#                  [TEST_USES module...] [TEST_LIBRARIES target...])
#
# Makes the target boresight_NAME from every source under the current folder, by file name:
#   *_test.cpp  the module's GoogleTest program; THREADED runs it under ThreadSanitizer too
#   *_fuzz.cpp  a libFuzzer program each
#   *_simd.cpp  Highway kernels, compiled once per instruction set and so outside unity batches
# PUBLIC lists the headers that are installed. All others are private, in namespace detail.
function(boresight_module name)
  cmake_parse_arguments(arg THREADED "" "USES;LIBRARIES;PUBLIC;TEST_USES;TEST_LIBRARIES" ${ARGN})
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
  foreach(kind test fuzz simd)
    set(${kind}_sources ${sources})
    list(FILTER ${kind}_sources INCLUDE REGEX "_${kind}\\.cpp$")
  endforeach()
  list(FILTER sources EXCLUDE REGEX "(_test|_fuzz|/main)\\.cpp$")
  list(TRANSFORM arg_USES PREPEND boresight_)
  list(TRANSFORM arg_TEST_USES PREPEND boresight_)

  set(target boresight_${name})
  add_library(${target} STATIC ${sources})
  target_include_directories(${target} PUBLIC ${PROJECT_SOURCE_DIR}/src
                                       PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
  target_compile_options(${target} PUBLIC ${BORESIGHT_WARNINGS})
  target_link_libraries(${target} PUBLIC ${arg_USES} ${arg_LIBRARIES})
  boresight_reuse_headers(${target} module_headers)
  set_source_files_properties(${simd_sources} PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON
                              SKIP_PRECOMPILE_HEADERS ON
                              COMPILE_OPTIONS $<$<CONFIG:None>:-O1>)

  target_sources(boresight PRIVATE $<TARGET_OBJECTS:${target}>)
  target_link_libraries(boresight PRIVATE ${arg_LIBRARIES})
  if(NOT SKBUILD)
    install(FILES ${arg_PUBLIC} DESTINATION include/boresight/${name})
  endif()

  if(BORESIGHT_TESTS AND test_sources AND (arg_THREADED OR NOT BORESIGHT_SANITIZE STREQUAL thread))
    add_executable(${name}_test ${test_sources})
    target_link_libraries(${name}_test PRIVATE
                          ${target} ${arg_TEST_USES} ${arg_TEST_LIBRARIES} third::gtest)
    # Compiling the tests outlasts running them. Their precompiled headers need -fPIC, not -fPIE.
    target_compile_options(${name}_test PRIVATE -O0 -fPIC)
    set_target_properties(${name}_test PROPERTIES POSITION_INDEPENDENT_CODE OFF)
    boresight_reuse_headers(${name}_test test_headers)
    target_compile_definitions(${name}_test PRIVATE BORESIGHT_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
    add_test(NAME ${name} COMMAND ${name}_test)
    set_tests_properties(${name} PROPERTIES
      ENVIRONMENT "TSAN_OPTIONS=suppressions=\"${PROJECT_SOURCE_DIR}/tests/tsan.supp\"")
    add_dependencies(cpp_tests ${name}_test)
  endif()
  if(BORESIGHT_FUZZ)
    foreach(source IN LISTS fuzz_sources)
      cmake_path(GET source STEM program)
      add_executable(${program} ${source})
      target_link_libraries(${program} PRIVATE ${target} ${arg_TEST_LIBRARIES})
      target_link_options(${program} PRIVATE -fsanitize=fuzzer)
    endforeach()
  endif()
endfunction()

# Writes OUTPUT with a line BORESIGHT_ENTRY(stem) for each source in FOLDER, so that a protocol,
# a command or a binding joins its registry by existing.
function(boresight_entries output folder)
  file(GLOB sources CONFIGURE_DEPENDS ${folder}/*.cpp)
  list(FILTER sources EXCLUDE REGEX "_test\\.cpp$")
  list(TRANSFORM sources REPLACE ".*/([a-z0-9_]+)\\.cpp$" "BORESIGHT_ENTRY(\\1)")
  list(JOIN sources "\n" lines)
  file(CONFIGURE OUTPUT ${output} CONTENT "${lines}\n")
endfunction()

if(BORESIGHT_TESTS)
  add_custom_target(cpp_tests)
endif()
