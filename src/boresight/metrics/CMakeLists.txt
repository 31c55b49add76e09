boresight_module(metrics THREADED USES labels PUBLIC settings.h)
