boresight_module(analysis THREADED USES eval image PUBLIC calibration.h compare.h matches.h report.h slices.h TEST_USES scenes)

# The report's page is compiled in, so that the library needs no files beside it.
set(page report.html)
set(styles report.css charts.css mistakes.css shapes.css)
set(scripts elements.js data.js address.js selection.js shapes.js maps.js mistakes.js viewer.js
            charts.js classes.js confusions.js slices.js against.js summary.js main.js)
foreach(part page styles scripts)
  set(${part}_text "")
  foreach(file IN LISTS ${part})
    file(READ page/${file} text)
    string(APPEND ${part}_text "${text}")
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS page/${file})
  endforeach()
endforeach()
string(REPLACE "/* styles */" "${styles_text}" page_text "${page_text}")
string(REPLACE "/* scripts */" "${scripts_text}" page_text "${page_text}")
file(CONFIGURE OUTPUT page.inc CONTENT "R\"page(@page_text@)page\"\n" @ONLY)
# So that a change to the page recompiles nothing else.
set_source_files_properties(page_template.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
