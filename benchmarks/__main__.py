"""Run one benchmark, or all of them: `./run bench [NAME [OPTIONS]]`."""

import importlib
import sys
from pathlib import Path


def main() -> int:
    names = sorted(p.stem.removeprefix("bench_") for p in Path(__file__).parent.glob("bench_*.py"))
    if sys.argv[1:] and sys.argv[1] not in names:
        print(f"There is no benchmark {sys.argv[1]!r}. Choose from: {', '.join(names)}")
        return 2
    for name in sys.argv[1:2] or names:
        print(f"\n## {name}\n", flush=True)
        importlib.import_module(f"benchmarks.bench_{name}").main(sys.argv[2:])
    return 0


if __name__ == "__main__":
    sys.exit(main())
