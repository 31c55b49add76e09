boresight_module(video USES image LIBRARIES ${CMAKE_DL_LIBS} PUBLIC video.h)

if(BORESIGHT_SYSTEM_LIBRARIES)
  find_path(ffmpeg_HEADERS libavformat/avformat.h PATH_SUFFIXES ffmpeg REQUIRED)
  set(header_folders ${ffmpeg_HEADERS})
else()
  file(GLOB header_folders ${BORESIGHT_LIBRARIES_DIR}/include/ffmpeg*)
  list(SORT header_folders COMPARE NATURAL ORDER DESCENDING)
endif()
list(GET header_folders 0 newest)
target_include_directories(boresight_video SYSTEM PRIVATE ${newest})

# ffmpeg_layout.h is compiled once against each version's headers, into a constant.
set(entries "")
foreach(folder IN LISTS header_folders)
  cmake_path(GET folder FILENAME name)
  string(MAKE_C_IDENTIFIER layout_of_${name} name)
  string(APPEND entries "BORESIGHT_ENTRY(${name})\n")
  set(source ${CMAKE_CURRENT_BINARY_DIR}/${name}.cpp)
  file(CONFIGURE OUTPUT ${source} CONTENT [[
#include "boresight/video/ffmpeg_layout.h"
namespace boresight::detail {
extern constexpr FfmpegLayout ${name}{};
}
]])
  set_source_files_properties(${source} PROPERTIES INCLUDE_DIRECTORIES ${folder}
                              SKIP_UNITY_BUILD_INCLUSION ON SKIP_PRECOMPILE_HEADERS ON)
  target_sources(boresight_video PRIVATE ${source})
endforeach()
file(CONFIGURE OUTPUT layouts.inc CONTENT "${entries}")
