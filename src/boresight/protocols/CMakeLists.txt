boresight_module(protocols USES metrics segmentation)
boresight_entries(benchmarks.inc benchmarks)
