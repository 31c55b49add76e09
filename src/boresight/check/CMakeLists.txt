boresight_module(check THREADED USES analysis LIBRARIES third::xxhash TEST_USES scenes)

# The page has the report's look.
set(styles "")
foreach(file ${PROJECT_SOURCE_DIR}/src/boresight/analysis/page/report.css page.css)
  file(READ ${file} part)
  string(APPEND styles "${part}")
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${file})
endforeach()
file(CONFIGURE OUTPUT styles.inc CONTENT "R\"css(@styles@)css\"\n" @ONLY)
