boresight_module(loader THREADED USES formats image
  PUBLIC clip_evaluator.h clips.h loader.h sampler.h target.h)
