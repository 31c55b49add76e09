boresight_module(formats THREADED USES image io shapes
  PUBLIC results.h TEST_LIBRARIES third::simdjson)
