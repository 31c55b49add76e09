# A program for each source here. They are built on request, by `./run bench`.
file(GLOB sources CONFIGURE_DEPENDS *.cpp)
foreach(source IN LISTS sources)
  cmake_path(GET source STEM program)
  add_executable(${program} EXCLUDE_FROM_ALL ${source})
  set_target_properties(${program} PROPERTIES UNITY_BUILD OFF)
  target_link_libraries(${program} PRIVATE boresight third::fmt third::simdjson)
endforeach()
