"""Boresight installs from its wheels, from git and with CMake, and then needs no checkout.

The wheels are built by `./run wheel`, unless BORESIGHT_WHEELS names a folder that has them. The
other installs each build a copy of the sources. The copy is laid out as the checkout is, so ccache
already holds most of what it compiles.
"""

import fcntl
import json
import os
import re
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from support import ROOT
from tutorial import follow_tutorial

pytestmark = [pytest.mark.heavy, pytest.mark.timeout(3600)]

DEBIAN_12 = {"GLIBC": (2, 36), "GLIBCXX": (3, 4, 30), "CXXABI": (1, 3, 13), "GCC": (12, 0, 0)}
SYSTEM = re.compile(r"lib(c|m|dl|rt|pthread|gcc_s|stdc\+\+)\.so|ld-linux")
JOBS = os.environ.get("BORESIGHT_JOBS", os.cpu_count())
PYTHON_JOB = ROOT / "tests/installed_job.py"
IS_COMPLETE = """
import importlib.metadata, importlib.resources, sys
import boresight
assert boresight.__file__.startswith(sys.prefix)
assert all((importlib.resources.files(boresight) / n).is_file() for n in ("py.typed", "_core.pyi"))
assert boresight.__version__ == importlib.metadata.version("boresight")
"""


def run(*command, **options):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout[-6000:] + done.stderr[-6000:]
    return done.stdout


def run_installed(*command, cwd, **settings):
    return run(*command, cwd=cwd, env={"PATH": os.defpath, **settings})


def locked(name):
    """A context that pytest's workers enter one at a time."""
    file = (ROOT / f"build/{name}.lock").open("w")
    fcntl.flock(file, fcntl.LOCK_EX)
    return file


def toolchain(group):
    """The folder of one of tools/fetch_libraries.py's groups."""
    folder = ROOT / "build/toolchains" / group
    with locked("toolchains"):
        run(sys.executable, ROOT / "tools/fetch_libraries.py", group, folder)
    return folder


@pytest.fixture(scope="module")
def dist(testrun_uid):
    """The folder of the wheels, which are built once for all of pytest's workers."""
    if folder := os.environ.get("BORESIGHT_WHEELS"):
        return Path(folder).resolve()
    stamp = ROOT / "build/wheels.stamp"
    with locked("toolchains"):
        if not stamp.exists() or stamp.read_text() != testrun_uid:
            run(ROOT / "run", "wheel")
            stamp.write_text(testrun_uid)
    return ROOT / "dist"


def wheel_for(version, dist):
    (wheel,) = dist.glob("*-cp311-cp311-*.whl" if version == "3.11" else "*-cp312-abi3-*.whl")
    return wheel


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
        "CMAKE_BUILD_PARALLEL_LEVEL": JOBS,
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


def check_python_job(python, files, folder, **settings):
    """The job prints the same under the command `python` as with the checkout's build."""
    pictures = folder / "pictures"
    pictures.mkdir(exist_ok=True)
    picture = Image.fromarray(np.random.default_rng(0).integers(256, size=(48, 64, 3), dtype="u1"))
    for suffix in ("jpg", "png", "webp"):
        picture.save(pictures / f"noise.{suffix}")
    picture.save(pictures / "noise.tif", compression="tiff_adobe_deflate")
    job = PYTHON_JOB, *files, pictures
    printed = [run_installed(*python, *job, cwd=folder, **settings), run(sys.executable, *job)]
    ours, checkouts = (re.sub(r"t=[\d.]+s", "", text) for text in printed)
    assert ours == checkouts and "noise.tif" in ours


def check_python_install(python, folder):
    """Returns the demo's two files."""
    pip = [sys.executable, "-m", "uv", "pip", "list", "--python", python, "--format=json"]
    installed = {package["name"] for package in json.loads(run(*pip, cwd=folder))}
    assert installed - {"pip", "setuptools"} == {"boresight", "numpy"}
    run_installed(python, "-c", IS_COMPLETE, cwd=folder)
    files, _ = check_command(python.with_name("boresight"), folder)
    check_python_job([python], files, folder)
    return files


def check_on_the_oldest_system(python, files, folder):
    """Runs the job under glibc 2.28's own loader and libraries, and GCC 7's C++ runtime."""
    glibc = toolchain("compiler") / "x86_64-conda-linux-gnu/sysroot/lib64"
    runtime = toolchain("old-runtime") / "lib"
    command = [glibc / "ld-2.28.so", "--inhibit-cache", "--library-path", glibc, python]
    zlib = ROOT / "build/libraries/lib/libz.so.1"  # Every manylinux system has one.
    # Preloaded, or conda's Python would find its own newer C++ runtime.
    preloaded = f"{runtime}/libgcc_s.so.1:{runtime}/libstdc++.so.6:{zlib}"
    settings = {"LD_PRELOAD": preloaded, "LD_BIND_NOW": "1"}
    script = "import boresight; print(open('/proc/self/maps').read())"
    maps = run_installed(*command, "-c", script, cwd=folder, **settings)
    loaded = {Path(path) for path in re.findall(r"(/.*\.so[.\d]*)$", maps, re.MULTILINE)}
    assert {glibc / "libc-2.28.so", runtime / "libstdc++.so.6.0.24"} <= loaded
    assert all(path.is_relative_to(folder) or path.is_relative_to(ROOT) for path in loaded), loaded
    check_python_job(command, files, folder, **settings)


def test_the_wheels_are_manylinux_and_keep_their_cpp_library_to_themselves(dist, tmp_path):
    wheels = [wheel_for(version, dist) for version in ("3.11", "3.12")]
    assert set(dist.glob("*.whl")) == set(wheels)
    for wheel in wheels:
        assert wheel.name.endswith("-manylinux_2_28_x86_64.whl")
        verdict = json.loads(run(sys.executable, "-m", "auditwheel", "show", "--json", wheel))
        assert int(verdict["overall_tag"].split("_")[2]) <= 28 and not verdict["external_libs"]
        folder = tmp_path / wheel.stem
        with zipfile.ZipFile(wheel) as archive:
            archive.extractall(folder)
        (extension,) = folder.glob("boresight/_core.*.so")
        exported = run("nm", "--dynamic", "--defined-only", "--format=just-symbols", extension)
        assert exported.split() == ["PyInit__core"]
        assert "libstdc++" not in run("objdump", "-p", extension)
        assert list((folder / "boresight/share/boresight/licenses/libjpeg-turbo").iterdir())
        for file in filter(Path.is_file, folder.rglob("*")):
            assert os.fsencode(ROOT / "build") not in file.read_bytes(), file
    run(sys.executable, "-m", "abi3audit", "--strict", wheels[1])


@pytest.mark.parametrize("version", ["3.11", "3.12", "3.15"])
def test_a_wheel_gives_the_checkouts_numbers_here_and_on_glibc_2_28(version, dist, tmp_path):
    run(toolchain(f"python{version}") / "bin/python", "-m", "venv", tmp_path / "environment")
    python = tmp_path / "environment/bin/python"
    install = [python, "-m", "pip", "install", "--no-compile", "--only-binary=:all:"]
    run(*install, wheel_for(version, dist))
    files = check_python_install(python, tmp_path)
    check_on_the_oldest_system(python, files, tmp_path)
    # How Python shuts down differs between the versions that one binary serves.
    run(*install, "pillow", "pytest", "pytest-timeout")
    run_installed(python, "-m", "pytest", "-pno:cacheprovider", "tests/test_exit.py", cwd=ROOT)


def test_the_tutorial_with_a_wheel(dist, tmp_path):
    follow_tutorial(wheel_for("{}.{}".format(*sys.version_info), dist), tmp_path)


def test_actionlint_accepts_the_release_workflow():
    programs = toolchain("actionlint") / "bin"
    workflow = ROOT / ".github/workflows/release.yml"
    run(programs / "actionlint", "-shellcheck", programs / "shellcheck", workflow)


def test_the_newest_gcc_compiles_the_tests_and_programs_without_warnings(tmp_path):
    """It compiles the engine and the bindings for the wheels, with -Werror too."""
    compiler = toolchain("compiler") / "bin/x86_64-conda-linux-gnu"
    options = {
        "CMAKE_C_COMPILER": f"{compiler}-gcc",
        "CMAKE_CXX_COMPILER": f"{compiler}-g++",
        "CMAKE_BUILD_TYPE": "None",
        "CMAKE_UNITY_BUILD_BATCH_SIZE": 0,
        "BORESIGHT_TESTS": "ON",
        "BORESIGHT_WERROR": "ON",
        "BORESIGHT_LIBRARIES_DIR": ROOT / "build/libraries",
        "Python_EXECUTABLE": sys.executable,
    }
    run("cmake", "-GNinja", "-B", tmp_path, ROOT, *(f"-D{k}={v}" for k, v in options.items()))
    units = json.loads((tmp_path / "compile_commands.json").read_text())
    objects = [os.path.relpath(tmp_path / unit["output"], tmp_path) for unit in units]
    chosen = [name for name in objects if re.search(r"_(test|program)\.dir|^benchmarks", name)]
    assert any("core_test" in name for name in chosen)
    run("ninja", "-C", tmp_path, "-k0", f"-j{JOBS}", *chosen)


def test_pip_install_from_git(sources, tmp_path):
    python = tmp_path / "environment/bin/python"
    run(sys.executable, "-m", "venv", "--without-pip", tmp_path / "environment")
    pip = [sys.executable, "-m", "pip", "--python", python]
    run(*pip, "install", "--no-compile", "git+" + sources.as_uri(), cwd=tmp_path)
    shutil.rmtree(sources)
    check_python_install(python, tmp_path)
    check_libraries(next(tmp_path.glob("environment/lib/*/site-packages/boresight")))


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
