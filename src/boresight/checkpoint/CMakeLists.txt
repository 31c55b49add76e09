boresight_module(checkpoint THREADED USES core PUBLIC checkpoint.h store.h)
