boresight_module(analysis THREADED USES eval image PUBLIC calibration.h compare.h matches.h report.h slices.h TEST_USES scenes)

# The report's page is compiled in, so that the library needs no files beside it.
foreach(part html css js)
  file(READ page/report.${part} ${part})
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS page/report.${part})
endforeach()
string(REPLACE "/* report.css */" "${css}" html "${html}")
string(REPLACE "/* report.js */" "${js}" html "${html}")
file(CONFIGURE OUTPUT page.inc CONTENT "R\"page(@html@)page\"\n" @ONLY)
