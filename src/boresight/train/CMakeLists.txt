boresight_module(train THREADED USES checkpoint core image PUBLIC hook.h meter.h run.h schedule.h)
