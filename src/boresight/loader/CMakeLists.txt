boresight_module(loader THREADED USES core PUBLIC sampler.h)
