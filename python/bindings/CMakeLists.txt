execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir OUTPUT_VARIABLE nanobind_ROOT
                OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
find_package(nanobind CONFIG REQUIRED)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
nanobind_add_module(_core NB_SUPPRESS_WARNINGS ${sources})
set_target_properties(nanobind-static PROPERTIES UNITY_BUILD OFF)
boresight_entries(modules.inc modules)
target_include_directories(_core PRIVATE .. ${CMAKE_CURRENT_BINARY_DIR})
target_compile_options(_core PRIVATE ${BORESIGHT_WARNINGS})
target_link_libraries(_core PRIVATE boresight third::fmt)
target_precompile_headers(_core PRIVATE <nanobind/nanobind.h> <nanobind/ndarray.h>
                          ${BORESIGHT_STANDARD_HEADERS})
set_target_properties(_core PROPERTIES INSTALL_RPATH "$ORIGIN/lib" UNITY_BUILD_BATCH_SIZE 3)

# A checkout imports the package from its source folder; a wheel gets these two files installed.
set(package ${CMAKE_CURRENT_BINARY_DIR})
if(NOT SKBUILD)
  set(package ${PROJECT_SOURCE_DIR}/python/boresight)
endif()
set_target_properties(_core PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${package})
nanobind_add_stub(python_package MODULE _core OUTPUT ${package}/_core.pyi PYTHON_PATH ${package}
                  DEPENDS _core INCLUDE_PRIVATE)
if(SKBUILD)
  install(TARGETS _core LIBRARY DESTINATION .)
  install(FILES ${package}/_core.pyi DESTINATION .)
else()
  add_dependencies(python_package boresight_program)
endif()
