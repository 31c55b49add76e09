boresight_module(dataset THREADED USES formats)
boresight_entries(formats.inc formats)
