boresight_module(metrics THREADED USES dataset PUBLIC settings.h)
