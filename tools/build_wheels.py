"""Build the source distribution, and from it the manylinux wheels, into dist/.

Run it as `./run wheel`. The compiler, glibc's headers and the Pythons come from conda-forge, so
the wheels do not depend on what this machine has installed.

Usage: build_wheels.py JOBS
"""

import os
import platform
import shutil
import struct
import subprocess
import sys
from pathlib import Path

from elftools.elf.elffile import ELFFile
from elftools.elf.gnuversions import GNUVerNeedSection

ROOT = Path(__file__).resolve().parent.parent
DIST = ROOT / "dist"
LIBRARIES = ROOT / "build/libraries"
TOOLCHAINS = ROOT / "build/toolchains"
WORK = ROOT / "build/manylinux"
COMPILER = TOOLCHAINS / "compiler/bin/x86_64-conda-linux-gnu"
PLATFORM = "manylinux_2_28_x86_64"
# The Python that builds each wheel, and the stable ABI that it targets. nanobind's starts at 3.12.
WHEELS = {"python3.11": "", "python3.12": "cp312"}
# Two of conda-forge's libraries each call one function that is newer than manylinux allows.
# Library: (the function, its symbol version, a function that does the same).
TOO_NEW = {
    "libLerc.so.4": (
        "_ZSt28__throw_bad_array_new_lengthv",
        "GLIBCXX_3.4.29",
        "__cxa_throw_bad_array_new_length",
    ),
    "libhwy.so.1": ("__extendhfdf2", "GCC_12.0.0", "boresight_half_to_double"),
}


def say(text: str) -> None:
    print(f"== {text}", file=sys.stderr, flush=True)


def run(*command: str | Path, **settings: str) -> None:
    """Runs a command with further environment variables. Shows its output only if it fails."""
    done = subprocess.run(
        command,
        cwd=ROOT,
        env=os.environ | settings,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        check=False,
    )
    if done.returncode != 0:
        sys.exit(f"{done.stdout}\nFailed: {' '.join(map(str, command))}")


def fetch(group: str, folder: Path) -> None:
    run(sys.executable, ROOT / "tools/fetch_libraries.py", group, folder)


def drop_required_version(library: Path, version: str) -> None:
    """Stops `library` from requiring a symbol version that none of its symbols uses any more.

    patchelf cannot do that. The entry is overwritten with another version that is required of the
    same file, so that nothing in the library moves.
    """
    contents = bytearray(library.read_bytes())
    with library.open("rb") as file:
        section = ELFFile(file).get_section_by_name(".gnu.version_r")
        assert isinstance(section, GNUVerNeedSection)
        file_offset = section["sh_offset"]
        for needed_file, versions in section.iter_versions():
            entries = list(versions)
            offset = file_offset + needed_file["vn_aux"]
            for entry in entries:
                if entry.name == version:
                    other = next(other for other in entries if other is not entry)
                    fields = other["vna_hash"], 0, entry["vna_other"], other["vna_name"]
                    struct.pack_into("<IHHI", contents, offset, *fields)
                offset += entry["vna_next"]
            file_offset += needed_file["vn_next"]
    library.write_bytes(contents)


def libraries_to_bundle() -> Path:
    """Returns a folder with copies of the pinned libraries, with TOO_NEW's functions replaced."""
    folder = WORK / "libraries"
    folder.mkdir()
    for library in LIBRARIES.glob("lib/*.so.*"):
        if library.stem.endswith(".so"):  # Named by its soname.
            shutil.copy(library, folder)
    for name, (function, version, replacement) in TOO_NEW.items():
        (WORK / "renames.txt").write_text(f"{function} {replacement}\n")
        run("patchelf", "--clear-symbol-version", function, folder / name)
        run("patchelf", "--rename-dynamic-symbols", WORK / "renames.txt", folder / name)
        drop_required_version(folder / name, version)
    half = "libboresight_half.so"
    flags = ["-O2", "-s", "-fPIC", "-shared", "-static-libgcc", f"-Wl,-soname,{half}"]
    run(f"{COMPILER}-gcc", *flags, ROOT / "tools/half_to_double.c", "-o", folder / half)
    run("patchelf", "--set-rpath", "$ORIGIN", folder / half)  # Not the compiler's folder.
    run("patchelf", "--add-needed", half, folder / "libhwy.so.1")
    return folder


def build_sources() -> tuple[Path, Path]:
    """Returns the source distribution, and the folder that it is unpacked into."""
    run(sys.executable, "-m", "build", "--no-isolation", "--sdist", "--outdir", WORK, ROOT)
    (archive,) = WORK.glob("*.tar.gz")
    run("tar", "-xf", archive, "-C", WORK)
    return archive, (WORK / archive.name.removesuffix(".tar.gz")).rename(WORK / "sources")


def build_wheel(sources: Path, name: str, stable_abi: str, jobs: str) -> Path:
    """Returns a wheel that still lacks its bundled libraries."""
    fetch(name, TOOLCHAINS / name)
    python = TOOLCHAINS / name / "bin/python"
    run("uv", "pip", "install", "--python", python, "--group", "backend")
    # Every Python builds in the same folder, so ccache has the engine from the first.
    shutil.rmtree(WORK / "build", ignore_errors=True)
    settings = {
        "build-dir": WORK / "build",
        "build.tool-args": "-k0",
        "wheel.py-api": stable_abi,
        "cmake.define.BORESIGHT_MANYLINUX": "ON",
        "cmake.define.BORESIGHT_WERROR": "ON",
        "cmake.define.BORESIGHT_LIBRARIES_DIR": LIBRARIES,
        "cmake.define.CMAKE_CXX_COMPILER_LAUNCHER": TOOLCHAINS / "tools/bin/ccache",
    }
    run(
        *(python, "-m", "build", "--no-isolation", "--skip-dependency-check", "--wheel"),
        *(f"--config-setting={key}={value}" for key, value in settings.items()),
        *("--outdir", WORK / name, sources),
        CC=f"{COMPILER}-gcc",
        CXX=f"{COMPILER}-g++",
        CMAKE_BUILD_PARALLEL_LEVEL=jobs,
        CMAKE_GENERATOR="Ninja",
    )
    (wheel,) = (WORK / name).glob("*.whl")
    return wheel


def main() -> None:
    if (sys.platform, platform.machine()) != ("linux", "x86_64"):
        sys.exit("The manylinux wheels are built on x86-64 Linux. Here, use `pip install .`")
    for name in ("CFLAGS", "CXXFLAGS", "LDFLAGS", "CMAKE_ARGS", "CPATH", "LIBRARY_PATH"):
        os.environ.pop(name, None)  # They would tie the wheels to this machine.
    os.environ["PATH"] = f"{COMPILER.parent}:{os.environ['PATH']}"
    shutil.rmtree(WORK, ignore_errors=True)
    WORK.mkdir(parents=True)

    say("Fetching the compiler and the libraries")
    fetch("libraries", LIBRARIES)
    for group in ("compiler", "tools"):
        fetch(group, TOOLCHAINS / group)
    libraries = libraries_to_bundle()
    archive, sources = build_sources()
    for name, stable_abi in WHEELS.items():
        say(f"Building the wheel for {name}" + (" and later" if stable_abi else ""))
        wheel = build_wheel(sources, name, stable_abi, jobs=sys.argv[1])
        # It copies the libraries in under unique names, and refuses anything too new for PLATFORM.
        repair = ["auditwheel", "repair", "--plat", PLATFORM, "--only-plat", "--wheel-dir"]
        run(*repair, WORK / "repaired", wheel, AUDITWHEEL_LD_LIBRARY_PATH=str(libraries))

    DIST.mkdir(exist_ok=True)
    for earlier in [*DIST.glob("boresight-*.whl"), *DIST.glob("boresight-*.tar.gz")]:
        earlier.unlink()
    for file in [archive, *sorted(WORK.glob("repaired/*.whl"))]:
        print(f"{shutil.copy(file, DIST)}  {file.stat().st_size / 1e6:.1f} MB")


if __name__ == "__main__":
    main()
