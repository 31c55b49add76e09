boresight_module(geometry USES core PUBLIC boxes.h detection.h sniper.h)
