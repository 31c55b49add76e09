"""Boresight installs from a wheel, from git and with CMake, and then needs nothing of the checkout.

Each test builds its own copy of the sources. The copy is laid out as the checkout is, so ccache
already holds most of what it compiles.
"""

import json
import os
import re
import shutil
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import pytest
from support import ROOT
from tutorial import follow_tutorial

pytestmark = [pytest.mark.heavy, pytest.mark.timeout(3600)]

DEBIAN_12 = {"GLIBC": (2, 36), "GLIBCXX": (3, 4, 30), "CXXABI": (1, 3, 13), "GCC": (12, 0, 0)}
SYSTEM = re.compile(r"lib(c|m|dl|rt|pthread|gcc_s|stdc\+\+)\.so|ld-linux")
PYTHON_JOB = """
import importlib.metadata, importlib.resources, sys
import boresight
from boresight import compat
compat.install()
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval
truth = COCO(sys.argv[1])
evaluator = COCOeval(truth, truth.loadRes(sys.argv[2]), "bbox")
evaluator.evaluate(), evaluator.accumulate(), evaluator.summarize()
assert evaluator.stats[0] == boresight.evaluate(*sys.argv[1:])["AP"]
assert boresight.__file__.startswith(sys.prefix)
assert all((importlib.resources.files(boresight) / n).is_file() for n in ("py.typed", "_core.pyi"))
assert boresight.__version__ == importlib.metadata.version("boresight")
"""


def run(*command, **options):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout[-6000:] + done.stderr[-6000:]
    return done.stdout


def run_installed(*command, cwd):
    return run(*command, cwd=cwd, env={"PATH": os.defpath})


@pytest.fixture
def sources(tmp_path, monkeypatch):
    """A git repository with the working tree's files. Builds of it are set up to use ccache."""
    copy = tmp_path / "sources"
    left_out = shutil.ignore_patterns(".git", ".venv", "build", "dist", "_core.*", ".*_cache")
    shutil.copytree(ROOT, copy, ignore=left_out, symlinks=True)
    run("git", "init", copy)
    run("git", "add", ".", cwd=copy)
    run("git", "-c", "user.name=test", "-c", "user.email=test@test", "commit", "-m.", cwd=copy)
    (tmp_path / "temporary").mkdir()
    settings = {
        "TMPDIR": tmp_path / "temporary",
        "CXX": os.environ.get("CXX", "c++"),
        "CMAKE_BUILD_PARALLEL_LEVEL": os.environ.get("BORESIGHT_JOBS", os.cpu_count()),
        "CMAKE_ARGS": "-DBORESIGHT_LIBRARIES_DIR=build/libraries",
        "SKBUILD_BUILD_DIR": "build/wheel",
        "CCACHE_BASEDIR": tmp_path,
        "CCACHE_NOHASHDIR": 1,
    }
    if (ccache := ROOT / ".venv/tools/bin/ccache").exists():
        settings["CMAKE_CXX_COMPILER_LAUNCHER"] = ccache
    for name, value in settings.items():
        monkeypatch.setenv(name, str(value))
    return copy


def check_command(program, folder):
    """Scores the demo's sample. Returns its two files and its AP."""
    assert "Average Precision" in run_installed(program, "demo", "--out", "demo", cwd=folder)
    files = folder / "demo/gt.json", folder / "demo/dt.json"
    ap = json.loads(run_installed(program, "eval", *files, "--json", cwd=folder))["metrics"]["AP"]
    assert 0 < ap < 1
    return files, ap


def check_libraries(prefix):
    """Ours need only the system's basic libraries and those bundled, which run on Debian 12."""
    bundled = {path.name: path for path in (prefix / "lib/boresight").iterdir()}
    assert any(name.startswith("libjpeg") for name in bundled)
    assert list((prefix / "share/boresight/licenses/libjpeg-turbo").iterdir())
    for library in prefix.rglob("*.so*"):
        headers = run("objdump", "-p", library)
        for needed in re.findall(r"NEEDED +(\S+)", headers):
            assert needed in {*bundled, "libboresight.so"} or SYSTEM.match(needed), library
        for paths in re.findall(r"R(?:UN)?PATH +(\S+)", headers):
            assert all(path.startswith("$ORIGIN") for path in paths.split(":")), library
        versions = re.findall(r"\b(GLIBC|GLIBCXX|CXXABI|GCC)_([\d.]+)", headers)
        for family, number in versions if library.name in bundled else ():
            assert tuple(map(int, number.split("."))) <= DEBIAN_12[family], (library, family)


def check_pip_install(requirement, sources):
    folder = sources.parent
    python = folder / "environment/bin/python"
    run(sys.executable, "-m", "venv", "--without-pip", folder / "environment")
    pip = [sys.executable, "-m", "pip", "--python", python]
    run(*pip, "install", "--no-compile", requirement, cwd=folder)
    shutil.rmtree(sources)
    installed = json.loads(run(*pip, "list", "--format=json", cwd=folder))
    assert sorted(package["name"] for package in installed) == ["boresight", "numpy"]
    files, _ = check_command(python.with_name("boresight"), folder)
    run_installed(python, "-c", PYTHON_JOB, *files, cwd=folder)
    check_libraries(next(folder.glob("environment/lib/*/site-packages/boresight")))


def test_a_wheel_built_from_the_source_distribution(sources, tmp_path):
    build = ["-m", "build", "--no-isolation", "--outdir", tmp_path / "dist"]
    run(sys.executable, *build, "--sdist", sources, cwd=tmp_path)
    shutil.rmtree(sources)
    shutil.unpack_archive(next(tmp_path.glob("dist/*.tar.gz")), tmp_path)
    next(tmp_path.glob("boresight-*")).rename(sources)
    # With nanobind where the checkout has it, the bindings are in the cache too.
    # The install from git covers an isolated build.
    nanobind = Path(find_spec("nanobind").origin).parent
    packages = sources / ".venv" / nanobind.parent.relative_to(sys.prefix)
    shutil.copytree(nanobind, packages / "nanobind")
    environment = os.environ | {"PYTHONPATH": str(packages)}
    run(sys.executable, *build, "--wheel", sources, cwd=tmp_path, env=environment)
    wheel = next(tmp_path.glob("dist/*.whl"))
    check_pip_install(wheel, sources)
    (tmp_path / "tutorial").mkdir()
    follow_tutorial(wheel, tmp_path / "tutorial")


def test_pip_install_from_git(sources):
    check_pip_install("git+" + sources.as_uri(), sources)


def test_the_cpp_library_its_headers_and_the_command(sources, tmp_path):
    build, prefix, example = "build/native", tmp_path / "moved", tmp_path / "example"
    options = [
        "-GNinja",
        *os.environ["CMAKE_ARGS"].split(),
        f"-DPython_EXECUTABLE={sys.executable}",
    ]
    run("cmake", "-B", build, *options, cwd=sources)
    run("cmake", "--build", build, cwd=sources)
    run("cmake", "--install", build, "--prefix", tmp_path / "prefix", cwd=sources)
    (tmp_path / "prefix").rename(prefix)
    (sources / "examples/score_cpp").rename(example)
    shutil.rmtree(sources)

    files, ap = check_command(prefix / "bin/boresight", tmp_path)
    check_libraries(prefix)
    run("cmake", "-B", "build", "-G", "Ninja", f"-DCMAKE_PREFIX_PATH={prefix}", cwd=example)
    run("cmake", "--build", "build", cwd=example)
    assert run_installed(example / "build/score", cwd=tmp_path) == "AP 0.75\n"
    assert run_installed(example / "build/score", *files, cwd=tmp_path) == f"AP {ap:.6g}\n"

    headers = sorted((prefix / "include").rglob("*.h"))
    assert Path(prefix, "include/boresight/eval/evaluator.h") in headers
    for header in headers:
        text = header.read_text()
        assert not re.search(r"#include <\w+(/|\.h)", text), f"{header} needs another library"
        source = f"#include <{header.relative_to(prefix / 'include')}>\n"
        flags = ["-std=c++20", "-fsyntax-only", "-Wall", "-Werror", f"-I{prefix}/include"]
        run(os.environ["CXX"], *flags, "-xc++", "-", input=source)
