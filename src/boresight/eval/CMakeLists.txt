boresight_module(eval THREADED USES loader protocols PUBLIC evaluator.h TEST_USES scenes)
