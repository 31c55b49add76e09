boresight_module(loader THREADED USES formats image PUBLIC clips.h loader.h sampler.h)
