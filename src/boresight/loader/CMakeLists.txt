boresight_module(loader THREADED USES eval image
  PUBLIC clip_evaluator.h clips.h loader.h sampler.h)
