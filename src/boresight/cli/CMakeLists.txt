# The command line sits above every other module.
file(GLOB others RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/.. ../*/CMakeLists.txt)
list(TRANSFORM others REPLACE "/.*" "")
list(REMOVE_ITEM others cli)
boresight_module(cli USES ${others} LIBRARIES third::cli11)
boresight_entries(commands.inc commands)
# CLI11 is slow to optimise, and runs once. At -O0, g++ 15 would add assertions that hold its paths.
set_source_files_properties(cli.cpp PROPERTIES COMPILE_OPTIONS -O0
  COMPILE_DEFINITIONS _GLIBCXX_NO_ASSERTIONS
  SKIP_PRECOMPILE_HEADERS ON SKIP_UNITY_BUILD_INCLUSION ON)

if(NOT SKBUILD)
  add_executable(boresight_program main.cpp)
  target_link_libraries(boresight_program PRIVATE boresight)
  set_target_properties(boresight_program PROPERTIES
    OUTPUT_NAME boresight INSTALL_RPATH "$ORIGIN/../lib")
  install(TARGETS boresight_program RUNTIME DESTINATION bin)
endif()
