"""Install pinned conda-forge packages into a folder, without conda and without root.

Usage: fetch_libraries.py GROUP FOLDER
"""

import asyncio
import importlib.util
import os
import platform
import shutil
import subprocess
import sys
import tempfile
import traceback
from pathlib import Path

# Name: (version, build on x86-64 Linux). A build is pinned where its binary ships in the wheel:
# a rebuild of the same version may need a newer libstdc++ than users have.
GROUPS: dict[str, dict[str, tuple[str, str]]] = {
    "libraries": {
        "cli11": ("2.7.2", "*"),
        "fmt": ("12.2.0", "*"),
        "gtest": ("1.17.0", "h84d6215_1"),
        "lerc": ("4.2.0", "hdb68285_0"),
        "libdeflate": ("1.25", "hd45a770_1"),
        "libhwy": ("1.4.0", "h57c4cff_2"),
        "libjpeg-turbo": ("3.2.0", "hb03c661_1"),
        "liblzma": ("5.8.3", "hb03c661_1"),
        "libpng": ("1.6.59", "h922cc85_0"),
        "libtiff": ("4.7.2", "hcc2c06a_1"),
        "libutf8proc": ("2.11.3", "hfe17d71_0"),
        "libwebp-base": ("1.6.0", "hd42ef1d_1"),
        "libzlib": ("1.3.2", "h25fd6f3_3"),
        "nlohmann_json": ("3.12.0", "*"),
        # Its oldest C interface that we support. Only the header is kept.
        "onnxruntime-cpp": ("1.16.3", "h9322a40_4_cpu"),
        "pugixml": ("1.15", "h3f63f65_0"),
        "simdjson": ("4.6.11", "h4dbf13b_0"),
        "xxhash": ("0.8.3", "*"),
        "yaml": ("0.2.5", "hebe6cf0_3"),
        "zlib": ("1.3.2", "h25fd6f3_3"),
        "zstd": ("1.5.7", "hb78ec9c_7"),
    },
    "tools": {"ccache": ("4.14", "*")},
    # These build the manylinux wheels.
    "compiler": {
        "binutils_impl_linux-64": ("2.46.1", "*"),
        "gxx_impl_linux-64": ("16.2.0", "*"),
        "patchelf": ("0.19.2", "*"),
        "sysroot_linux-64": ("2.28", "*"),
    },
    "python3.11": {"python": ("3.11.17", "*_cpython")},
    "python3.12": {"python": ("3.12.15", "*_cpython")},
    # And these test them: the newest Python, and the oldest C++ runtime that manylinux_2_28 allows.
    "python3.15": {"python": ("3.15.1", "*_cp315")},
    "old-runtime": {"libgcc-ng": ("7.3.0", "*"), "libstdcxx-ng": ("7.3.0", "*")},
    "actionlint": {"actionlint": ("1.7.12", "*"), "shellcheck": ("0.11.0", "*")},
}
# FFmpeg is loaded at run time, and its structs differ between major versions. Only the headers of
# each are kept, in include/ffmpegN.
FFMPEG = {
    "5.1.2": "lgpl_hd27bd3a_6",
    "6.0.0": "lgpl_hff7ba3f_4",
    "7.1.0": "lgpl_h75e67f5_602",
    "8.0.1": "lgpl_h829103e_808",
    "9.0.2": "lgpl_hb9c85af_800",
}


async def fetch_ffmpeg_headers(folder: Path) -> None:
    import rattler

    async def unpack(record: rattler.RepoDataRecord) -> None:
        with tempfile.TemporaryDirectory() as prefix:
            await rattler.install([record], target_prefix=prefix, show_progress=False)
            headers = folder / "include" / f"ffmpeg{str(record.version).partition('.')[0]}"
            shutil.copytree(Path(prefix, "include"), headers, dirs_exist_ok=True)

    specs = [f"ffmpeg =={version} {build}" for version, build in FFMPEG.items()]
    # The headers are the same on every platform.
    (records,) = await rattler.Gateway().query(["conda-forge"], ["linux-64"], specs, False)
    if len(records) != len(specs):
        raise LookupError(f"conda-forge has only {[r.file_name for r in records]} of {specs}")
    await asyncio.gather(*map(unpack, records))


async def fetch(group: str, folder: Path) -> None:
    import rattler

    pins = GROUPS[group]
    pin_builds = sys.platform == "linux" and platform.machine() == "x86_64"
    specs = [
        f"{name} =={version} {build if pin_builds else '*'}"
        for name, (version, build) in pins.items()
    ]
    records = await rattler.solve(
        ["conda-forge"], specs, virtual_packages=rattler.VirtualPackage.detect()
    )
    if group == "libraries":  # They run on the compiler's own C++ library, so leave conda's out.
        records = [record for record in records if record.name.normalized in pins]
    await rattler.install(records, target_prefix=folder, show_progress=False)
    for library in folder.glob("lib/libonnxruntime*"):  # Or it would hide the user's own.
        library.unlink()
    if group == "libraries":
        await fetch_ffmpeg_headers(folder)


def main() -> None:
    group, folder = sys.argv[1], Path(sys.argv[2]).resolve()
    stamp, wanted = folder / "pins.txt", repr(GROUPS[group])
    if group == "libraries":
        wanted += repr(FFMPEG)
    if stamp.exists() and stamp.read_text() == wanted:
        return
    if importlib.util.find_spec("rattler") is None:
        client = str(folder.with_name(folder.name + "-client"))
        pip = [sys.executable, "-m", "pip", "install", "--quiet", "--upgrade"]
        subprocess.run([*pip, "--target", client, "py-rattler>=0.30,<1"], check=True)
        sys.path.insert(0, client)
    asyncio.run(fetch(group, folder))
    stamp.write_text(wanted)


if __name__ == "__main__":
    status = 0
    try:
        main()
    except Exception:
        traceback.print_exc()
        status = 1
    # rattler's threads cannot be joined, and crash the process if they call into Python while it
    # shuts down (PyO3/pyo3-async-runtimes#40). So leave without shutting it down.
    sys.stdout.flush()
    sys.stderr.flush()
    os._exit(status)
