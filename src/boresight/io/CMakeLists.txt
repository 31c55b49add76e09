boresight_module(io THREADED USES core LIBRARIES third::yaml third::zlib)
