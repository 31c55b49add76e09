"""Inputs that once gave a wrong result in silence. Each folder's case.json has the right one."""

import json
import shutil
import subprocess
import sys

import pytest
from support import FIXTURES

CASES = sorted(path.parent for path in (FIXTURES / "inputs").glob("*/case.json"))
# Where the evidence is certain, the true scores are due, not only a warning.
CORRECTED = {"results_name_other_file"}


@pytest.mark.parametrize("case", CASES, ids=lambda folder: folder.name)
def test_the_outcome(case, tmp_path):
    want = json.loads((case / "case.json").read_text())
    done = subprocess.run(
        [sys.executable, "-m", "boresight", *want["args"], "--json"],
        cwd=shutil.copytree(case, tmp_path / "case"),
        capture_output=True,
        text=True,
    )
    assert done.returncode == (2 if "error_mentions" in want else 0), done.stderr
    for words in want.get("error_mentions", []) + want.get("warning_mentions", []):
        assert words.lower() in done.stderr.lower()
    expected = want.get("corrected_metrics" if case.name in CORRECTED else "metrics", {})
    for name, value in expected.items():
        assert json.loads(done.stdout)["metrics"][name] == pytest.approx(value, abs=1e-9)
