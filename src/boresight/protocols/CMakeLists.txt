boresight_module(protocols USES formats metrics)
boresight_entries(benchmarks.inc benchmarks)
