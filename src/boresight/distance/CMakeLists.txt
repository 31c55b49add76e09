boresight_module(distance THREADED USES core LIBRARIES third::highway PUBLIC distance.h)
if(NOT BORESIGHT_SANITIZE)
  target_compile_options(boresight_distance PRIVATE -O3 -fno-trapping-math)  # Vectorises the sweeps.
  set_target_properties(boresight_distance PROPERTIES DISABLE_PRECOMPILE_HEADERS ON)
endif()
