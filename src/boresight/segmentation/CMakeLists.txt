boresight_module(segmentation THREADED USES geometry image)
