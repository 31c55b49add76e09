execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir OUTPUT_VARIABLE nanobind_ROOT
                OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
find_package(nanobind CONFIG REQUIRED)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
if(SKBUILD_SABI_COMPONENT)  # The wheel asks for the stable ABI.
  set(abi STABLE_ABI)
endif()
nanobind_add_module(_core NB_SUPPRESS_WARNINGS ${abi} ${sources})
get_target_property(nanobind_library _core LINK_LIBRARIES)
set_target_properties(${nanobind_library} PROPERTIES UNITY_BUILD OFF)
boresight_entries(modules.inc modules)
target_include_directories(_core PRIVATE .. ${CMAKE_CURRENT_BINARY_DIR})
target_compile_options(_core PRIVATE ${BORESIGHT_WARNINGS})
target_link_libraries(_core PRIVATE third::fmt ${CMAKE_DL_LIBS})
target_precompile_headers(_core PRIVATE <nanobind/nanobind.h> <nanobind/ndarray.h>
                          ${BORESIGHT_STANDARD_HEADERS})
set_target_properties(_core PROPERTIES UNITY_BUILD_BATCH_SIZE 3)

if(BORESIGHT_MANYLINUX)
  # Old systems' libstdc++ lacks C++20, so the extension holds its own and exports none of it. It
  # holds the engine too: two copies of libstdc++ could not share streams or error codes.
  # The linker keeps the first copy of each inline function, so the objects that are optimised for
  # speed go first, as options. The bindings are optimised for size, and part of cli not at all.
  list(REMOVE_ITEM BORESIGHT_MODULES boresight_cli)
  list(TRANSFORM BORESIGHT_MODULES REPLACE ".+" "$<TARGET_OBJECTS:\\0>" OUTPUT_VARIABLE objects)
  target_link_options(_core PRIVATE ${objects} -static-libstdc++
                      LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
  # libgcc.a has the arithmetic that an old libgcc_s lacks. The unwinder stays the system's.
  target_link_libraries(_core PRIVATE boresight_cli -lgcc)
else()
  target_link_libraries(_core PRIVATE boresight)
  set_target_properties(_core PROPERTIES INSTALL_RPATH "$ORIGIN/lib")
endif()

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
  if(BORESIGHT_MANYLINUX)  # conda's compiler adds its own folder, where auditwheel would look first.
    install(CODE [[file(RPATH_REMOVE FILE "${CMAKE_INSTALL_PREFIX}/$<TARGET_FILE_NAME:_core>")]])
  endif()
else()
  add_dependencies(python_package boresight_program)
endif()
