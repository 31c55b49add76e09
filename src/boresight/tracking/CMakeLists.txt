boresight_module(tracking USES labels)
