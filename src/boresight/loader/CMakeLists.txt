boresight_module(loader THREADED USES dataset video
  PUBLIC clip_evaluator.h clips.h loader.h sampler.h target.h)
