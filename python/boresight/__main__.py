"""The `boresight` command."""

import os
import signal
import sys

from boresight import _core


def main() -> int:
    try:
        return _core.run_cli([os.fsencode(argument) for argument in sys.argv[1:]])
    except KeyboardInterrupt:
        return 128 + signal.SIGINT


if __name__ == "__main__":
    sys.exit(main())
