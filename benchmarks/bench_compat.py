"""The usual five calls of pycocotools, from files, beside the peers' drop-ins.

Its input is chosen as by `./run bench coco`.
"""

import argparse
import importlib
import sys
import warnings

from benchmarks.harness import print_row, report
from benchmarks.workloads import five_calls, iou_type, workload

PEERS = ["ultrafast_pycocotools", "hotcoco"]
NAMES = ["bbox", "rounded", "segm", "keypoints"]
TARGET = 4


def contend(engine: str, name: str) -> None:
    module, files = importlib.import_module(engine), workload(name)
    warnings.simplefilter("ignore")

    def work() -> list[float]:
        done = five_calls(module.COCO, module.COCOeval, *files, iou_type(name))
        return [float(value) for value in done.stats]

    report(work)


def main(arguments: list[str]) -> None:
    from benchmarks.coco_race import Race, parse  # It loads Boresight, which a peer's run must not.

    parser = argparse.ArgumentParser(prog="./run bench compat", description=__doc__)
    parser.add_argument("--only", nargs="+", choices=NAMES)
    options = parse(parser, arguments, NAMES, PEERS)
    titles = "Workload", "Threads", "boresight.compat", *options.peers, "Ratio", "Target"
    print_row(*titles, header=True)
    for name in options.only:
        contest = Race(options.source + name)
        ours, peers = (
            {engine: (__name__, [engine, contest.name]) for engine in engines}
            for engines in (["boresight.compat"], options.peers)
        )
        for threads in options.threads:
            cells, _ = contest.run(ours, peers, threads, options.runs)
            print_row(name, threads, *cells, f"{TARGET}x")
        contest.print_notes()


if __name__ == "__main__":
    contend(*sys.argv[1:])
