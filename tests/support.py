"""Helpers for the Python tests."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parent.parent
SHARED = ROOT.parent / "shared"
FIXTURES = ROOT / "tests" / "fixtures"


def shared(relative):
    """A path in ../shared, which holds data that we may not ship. Skips the test without it."""
    path = SHARED / relative
    if not path.exists():
        pytest.skip(f"../shared/{relative} is absent")
    return path


def cli(*arguments, status=0):
    """Run the `boresight` command in a process of its own, and check its exit status."""
    command = [sys.executable, "-m", "boresight", *map(str, arguments)]
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    assert result.returncode == status, result.stderr
    return result


def cli_json(*arguments, status=0):
    return json.loads(cli(*arguments, "--json", status=status).stdout)


def run_apart(cases, folder, without=None):
    """Run a file of tests in a process of its own, which cannot import the package `without`."""
    block = f"sys.modules[{without!r}] = None" if without else ""
    code = f"import sys, pytest\n{block}\nsys.exit(pytest.main(sys.argv[1:]))"
    options = ["-q", "-p", "no:cacheprovider", f"--basetemp={folder}"]
    command = [sys.executable, "-c", code, ROOT / "tests" / cases, *options]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout + done.stderr
