boresight_module(metrics THREADED USES shapes PUBLIC settings.h)
