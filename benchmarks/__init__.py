"""Speed and memory beside the peers. Each module bench_NAME is `./run bench NAME`."""
