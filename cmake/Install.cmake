# What `cmake --install` and the wheel hold. Bundled libraries go to lib/boresight, apart from any
# copies in the same prefix.
set_target_properties(boresight PROPERTIES INSTALL_RPATH "$ORIGIN/boresight")

if(NOT BORESIGHT_MANYLINUX)  # There, auditwheel bundles them.
  get_property(bundled GLOBAL PROPERTY BORESIGHT_BUNDLED)
endif()
foreach(library IN LISTS bundled)
  file(REAL_PATH ${library} file)
  execute_process(COMMAND ${CMAKE_OBJDUMP} -p ${file} OUTPUT_VARIABLE headers
                  COMMAND_ERROR_IS_FATAL ANY)
  string(REGEX MATCH "SONAME +([^\n]+)" _ "${headers}")
  install(FILES ${file} DESTINATION lib/boresight RENAME ${CMAKE_MATCH_1})
endforeach()

# Their code ships inside or beside ours, so their licences do too.
file(GLOB packages ${BORESIGHT_LIBRARIES_DIR}/conda-meta/*.json)
foreach(package IN LISTS packages)
  file(READ ${package} record)
  string(JSON name GET "${record}" name)
  string(JSON unpacked ERROR_VARIABLE _ GET "${record}" extracted_package_dir)
  if(NOT name MATCHES "^(gtest|simdjson)$")  # These serve the tests alone.
    install(DIRECTORY ${unpacked}/info/licenses/ DESTINATION share/boresight/licenses/${name} OPTIONAL)
  endif()
endforeach()

if(BORESIGHT_MANYLINUX)
  set_target_properties(boresight PROPERTIES EXCLUDE_FROM_ALL ON)
  return()
elseif(SKBUILD)
  install(TARGETS boresight LIBRARY DESTINATION lib)
  return()
endif()

include(CMakePackageConfigHelpers)
install(TARGETS boresight EXPORT boresight LIBRARY DESTINATION lib)
install(EXPORT boresight NAMESPACE boresight:: FILE boresight-config.cmake
        DESTINATION lib/cmake/boresight)
write_basic_package_version_file(boresight-config-version.cmake COMPATIBILITY AnyNewerVersion)
install(FILES ${PROJECT_BINARY_DIR}/boresight-config-version.cmake DESTINATION lib/cmake/boresight)
