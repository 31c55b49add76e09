boresight_module(formats THREADED USES image io labels LIBRARIES third::pugixml
  PUBLIC results.h TEST_LIBRARIES third::simdjson)
