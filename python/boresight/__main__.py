"""The `boresight` command."""

import os
import signal
import sys

from boresight import _core
from boresight._errors import Error


def main() -> int:
    try:
        return _core.run_cli([os.fsencode(argument) for argument in sys.argv[1:]])
    except Error as error:  # From the parts that are written in Python.
        print(f"error: {error.args[-1]}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        return 128 + signal.SIGINT


if __name__ == "__main__":
    sys.exit(main())
