boresight_module(protocols USES metrics)
boresight_entries(benchmarks.inc benchmarks)
