boresight_module(compat USES eval PUBLIC mmdet.h)
