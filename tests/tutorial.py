"""Follows docs/tutorial.md, command by command, as a new user with a wheel would."""

import json
import os
import shutil
import signal
import subprocess
import sys
import time
from importlib.metadata import version
from pathlib import Path

from manual import commands
from support import ROOT

TESTED = ["numpy", "onnx", "onnxruntime", "onnxscript", "pillow", "torch"]


def kill_after_its_first_checkpoint(command, run, **options):
    """Returns the step that the run had saved."""
    with subprocess.Popen(["bash", "-c", f"exec {command}"], **options) as launcher:
        while not (run / "checkpoints/latest").exists():
            assert launcher.poll() is None
            time.sleep(0.02)
        tasks = Path(f"/proc/{launcher.pid}/task").glob("*/children")
        ranks = [int(pid) for task in tasks for pid in task.read_text().split()]
        for pid in [launcher.pid, *ranks]:
            os.kill(pid, signal.SIGKILL)
    assert not (run / "checkpoints/final").exists()
    return json.loads((run / "checkpoints/latest/manifest.json").read_text())["step"]


def follow_tutorial(wheel, folder):
    environment = folder / "environment"
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", environment], check=True)
    shutil.copytree(ROOT / "examples", folder / "examples")
    (folder / "pins.txt").write_text("".join(f"{name}=={version(name)}\n" for name in TESTED))
    settings = {
        "PATH": f"{environment}/bin:{os.defpath}",
        "VIRTUAL_ENV": str(environment),
        "UV_CONSTRAINT": str(folder / "pins.txt"),
        "WHEEL": str(wheel),
        "EXAMPLES": str(folder / "examples"),
    }
    options = {"cwd": folder, "env": os.environ | settings}
    printed = {}
    for command in commands("tutorial.md"):
        if command.startswith("pip "):  # uv links PyTorch from its cache; pip would copy gigabytes.
            command = f"{Path(sys.executable).with_name('uv')} {command}"
        if command.startswith("torchrun "):
            saved = kill_after_its_first_checkpoint(command, folder / "runs/shapes", **options)
        done = subprocess.run(["bash", "-c", command], capture_output=True, text=True, **options)
        assert done.returncode == 0, f"{command}\n{done.stdout}\n{done.stderr}"
        words = command.split()
        printed[words[words[0] == "boresight"]] = done.stdout + done.stderr

    assert f"step {saved}" in printed["torchrun"].split("esum")[1].splitlines()[0]
    assert "sha256" in printed["torchrun"]
    assert "finished" in printed["runs"]
    assert float(printed["predict"].split("IoU=0.50 ")[1].split("] = ")[1].split()[0]) > 0.5
    sizes = [(folder / f"shapes/{name}.onnx").stat().st_size for name in ("int8", "float")]
    assert sizes[0] < sizes[1] / 2
    assert "AP50" in printed["compare"]
    assert "triangle" in (folder / "report.html").read_text()
    shutil.rmtree(environment)
