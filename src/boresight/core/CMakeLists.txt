boresight_module(core THREADED
  LIBRARIES Threads::Threads third::fmt third::highway third::json third::xxhash
  PUBLIC communicator.h error.h id.h image_size.h scores.h settings.h)
target_compile_definitions(boresight_core PRIVATE BORESIGHT_VERSION="${PROJECT_VERSION}")
# The one file that holds fmt's implementation.
set_source_files_properties(text.cpp PROPERTIES
  COMPILE_DEFINITIONS FMT_HEADER_ONLY SKIP_UNITY_BUILD_INCLUSION ON)
