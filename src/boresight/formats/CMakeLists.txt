boresight_module(formats THREADED USES image labels
  LIBRARIES third::pugixml third::yaml third::zlib
  PUBLIC results.h TEST_LIBRARIES third::simdjson)
