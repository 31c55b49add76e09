boresight_module(labels THREADED USES geometry PUBLIC labels.h)
