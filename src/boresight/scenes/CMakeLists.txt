boresight_module(scenes USES labels)
