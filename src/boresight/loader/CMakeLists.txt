boresight_module(loader THREADED USES dataset video
  PUBLIC clip_evaluator.h clips.h images.h loader.h sampler.h target.h)
