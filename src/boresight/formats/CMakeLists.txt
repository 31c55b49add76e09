boresight_module(formats THREADED USES labels LIBRARIES third::zlib PUBLIC results.h TEST_LIBRARIES third::simdjson)
