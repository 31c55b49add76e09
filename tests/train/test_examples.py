"""The examples, as a user runs them."""

import os
import re
import signal
import subprocess
import sys

import pytest
from support import ROOT, cli_json
from train.ranks import free_port

import boresight

pytestmark = pytest.mark.heavy

SHAPES = ROOT / "examples" / "train_shapes.py"


@pytest.fixture
def start():
    started = []

    def begin(*command):
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        environment = os.environ | {"GLOO_SOCKET_IFNAME": "lo"}
        started.append(subprocess.Popen(list(map(str, command)), env=environment, **pipes))
        return started[-1]

    yield begin
    for process in started:
        process.terminate()
        process.communicate()


def wait_for(process, words):
    assert any(words in line for line in process.stderr), f"it ended without printing {words!r}"


def output_of(process, status=0):
    printed, errors = process.communicate()
    assert process.returncode == status, errors
    return printed


def test_the_detector_learns_and_a_kill_changes_nothing(tmp_path, start):
    def command(name):
        return sys.executable, SHAPES, "--epochs", 2, "--images", 1920, "--out", tmp_path / name

    whole = output_of(start(*command("whole")))
    assert re.fullmatch("sha256 [0-9a-f]{64}", whole.splitlines()[-1])
    assert cli_json("runs", tmp_path / "whole")["runs"][0]["best"]["value"] > 0.5

    killed = start(*command("killed"))
    wait_for(killed, "step 80/")
    killed.kill()
    output_of(killed, -9)
    assert output_of(start(*command("killed"))) == whole
    assert output_of(start(*command("killed"))) == whole


def test_two_torchrun_nodes_stop_together_and_resume_exactly(tmp_path, start):
    def nodes(name):
        launcher = sys.executable, "-m", "torch.distributed.run", "--nnodes=2", "--nproc-per-node=1"
        meeting = "--master-addr=127.0.0.1", f"--master-port={free_port()}"
        script = SHAPES, "--epochs", 2, "--images", 960, "--out", tmp_path / name
        return [start(*launcher, *meeting, f"--node-rank={node}", *script) for node in (0, 1)]

    whole, silent = map(output_of, nodes("whole"))
    assert (whole.splitlines()[-1][:7], silent) == ("sha256 ", "")

    first, second = nodes("stopped")
    wait_for(first, "step 20/")
    second.send_signal(signal.SIGTERM)  # torchrun passes it on to its rank.
    assert "exitcode: 75" in first.communicate()[1]
    second.communicate()
    (run,) = cli_json("runs", tmp_path / "stopped")["runs"]
    assert run["status"] == "interrupted"
    assert boresight.Checkpoint(tmp_path / "stopped").step == run["step"] < 60
    assert list(map(output_of, nodes("stopped"))) == [whole, ""]


def test_the_mean_teacher_survives_a_kill_and_runs_under_torchrun(tmp_path, start):
    def script(name):
        example = ROOT / "examples" / "train_segmentation.py"
        return example, "--epochs", 3, "--steps", 3, "--out", tmp_path / name

    whole = output_of(start(sys.executable, *script("whole")))
    assert whole.startswith("best HD95 ")
    killed = start(sys.executable, *script("killed"))
    wait_for(killed, "epoch 2/")
    killed.kill()
    output_of(killed, -9)
    assert output_of(start(sys.executable, *script("killed"))) == whole

    launcher = sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2"
    meeting = "--master-addr=127.0.0.1", f"--master-port={free_port()}"
    assert output_of(start(*launcher, *meeting, *script("ranks"))).startswith("best HD95 ")


def test_the_cpp_example_trains_scores_and_resumes(tmp_path, start):
    library, program = ROOT / "build/release/lib", tmp_path / "train_boxes"
    source = ROOT / "examples/train_boxes.cpp"
    link = f"-L{library}", "-lboresight", f"-Wl,-rpath,{library}"
    output_of(start("c++", "-std=c++20", f"-I{ROOT / 'src'}", source, *link, "-o", program))
    printed = output_of(start(program, tmp_path / "run"))
    assert printed.startswith("best AP 1.000, shift -8.")
    assert output_of(start(program, tmp_path / "run")) == printed
    listing = boresight.inspect_checkpoint(tmp_path / "run", "final")
    assert listing.values["epoch"] < 20  # Its hook stopped it early.
    assert listing.tensors["model/shift"].numpy()[0] == float(printed.split()[-1])
