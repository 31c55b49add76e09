"""What a release gave its users still works: its C++, its Python, its flags and its examples.

tools/record_release.py writes each release's folder in fixtures/releases. The files that it stored
are fixtures too: the tests of evaluators, of runs and of int8 modules open, merge and resume them.
"""

import importlib
import json
import os
import re
import shutil
import subprocess
import sys

import pytest
from support import FIXTURES, ROOT, cli

sys.path.append(str(ROOT / "tools"))
record_release = importlib.import_module("record_release")

RELEASES = sorted((FIXTURES / "releases").iterdir())
pytestmark = pytest.mark.parametrize("release", RELEASES, ids=lambda folder: folder.name)


def run(*command, **options):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stderr[-6000:]
    return done.stdout


def surface(release, python):
    entries = json.loads((release / "surface.json").read_text())
    return {name: value for name, value in entries.items() if (":" in name) == python}


def accepts(now, then):
    """Whether every call that fitted the parameters `then` fits the parameters `now`."""

    def positional(words):
        return words[: next((i for i, word in enumerate(words) if word[:1] == "*"), len(words))]

    old, new = ([word.rstrip("=") for word in positional(words)] for words in (then, now))
    named = [word for word in then if word and word[0] != "*"]
    starred = [word.count("*") for word in then if word[:1] == "*" and word != "*"]
    return (
        new[: len(old)] == old
        and all(word in now or word + "=" in now for word in named)
        and all(word in then for word in now if word and word[0] != "*" and word[-1] != "=")
        and all(any(w.count("*") == stars and w != "*" for w in now) for stars in starred)
    )


def test_every_cpp_declaration_is_still_installed_and_usable(release):
    program = release / "api.cpp.txt"
    headers = set(re.findall(r"#include <(.*)>", program.read_text()))
    assert headers <= set(record_release.public_headers(ROOT))
    run("c++", "-std=c++20", "-fsyntax-only", f"-I{ROOT / 'src'}", "-xc++", program)


@pytest.mark.heavy  # It imports every framework that we adapt.
def test_every_python_name_takes_the_same_calls(release):
    assert not accepts(["a", "b"], ["a"])
    assert not accepts(["a", "*", "b="], ["a", "b="])
    assert not accepts(["a", "*", "c="], ["a", "*", "b="])
    broken = []
    for name, overloads in surface(release, python=True).items():
        module, dotted = name.split(":")
        value = importlib.import_module(module)
        for part in dotted.split("."):
            value = getattr(value, part)
        for then in overloads or ():
            if not any(accepts(now, then) for now in record_release.parameters_of(value)):
                broken.append((name, then))
    assert not broken


def test_every_command_takes_the_same_flags(release):
    for command, flags in surface(release, python=False).items():
        words = [word for flag in flags for word in flag.replace(" ", " 1").split()]
        # The first unknown flag is the one that is named.
        assert 'no flag "--unheard-of"' in cli(command, *words, "--unheard-of", status=2).stderr


@pytest.fixture
def examples(release, tmp_path):
    shutil.unpack_archive(release / "examples.tar.gz", tmp_path, filter="data")
    return tmp_path / "examples"


@pytest.mark.heavy
def test_the_cpp_examples_compile_and_run(examples, tmp_path):
    library = ROOT / "build/release/lib"
    flags = "-std=c++20", f"-I{ROOT / 'src'}", f"-L{library}", f"-Wl,-rpath,{library}"
    for name, source in [("score", "score_cpp/score.cpp"), ("train", "train_boxes.cpp")]:
        run("c++", examples / source, *flags, "-lboresight", "-o", tmp_path / name)
    assert run(tmp_path / "score") == "AP 0.75\n"
    assert run(tmp_path / "train", tmp_path / "run").startswith("best AP 1.000, shift -8.")


@pytest.mark.heavy
def test_the_python_examples_run(examples, tmp_path):
    def example(name, *arguments):
        return run(sys.executable, examples / name, *arguments, env=os.environ | {"PYTHONPATH": ""})

    shapes, actions, exported = (tmp_path / name for name in ("shapes", "actions", "exported"))
    assert "sha256" in example("train_shapes.py", "--out", shapes, "--epochs", 1, "--images", 64)
    example("export_shapes.py", shapes, "--out", exported)
    assert list(exported.glob("*.onnx"))
    example("train_actions.py", "--out", actions, "--epochs", 1, "--videos", 2)
    assert list(actions.rglob("manifest.json"))
