boresight_module(io THREADED USES core
  LIBRARIES third::pugixml third::utf8proc third::yaml third::zlib)
