boresight_module(labels USES geometry PUBLIC labels.h)
