boresight_module(io THREADED USES core
  LIBRARIES third::iconv third::pugixml third::utf8proc third::yaml third::zlib)
