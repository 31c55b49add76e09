boresight_module(protocols USES metrics segmentation tracking)
boresight_entries(benchmarks.inc benchmarks)
