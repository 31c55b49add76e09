boresight_module(loader THREADED USES core image PUBLIC clips.h loader.h sampler.h)
