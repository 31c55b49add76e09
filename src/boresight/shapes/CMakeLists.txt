boresight_module(shapes USES labels)
boresight_entries(kinds.inc kinds)
