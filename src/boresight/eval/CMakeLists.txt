boresight_module(eval THREADED USES protocols PUBLIC evaluator.h TEST_USES scenes)
