boresight_module(geometry USES core)
