"""Run clang-tidy on all of the project's C++, skipping what passed before and has not changed.

Usage: tidy.py BUILD_FOLDER JOBS [PATTERN]
"""

import hashlib
import json
import re
import shlex
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
INCLUDE = re.compile(r'^#include "(.+)"', re.MULTILINE)
FLAG = re.compile(r"-(D|I|isystem|std=)")


def reachable(file: Path, folders: list[Path], found: set[Path]) -> set[Path]:
    """Add `file` and the project's files that it includes, at any depth, to `found`."""
    found.add(file)
    for name in INCLUDE.findall(file.read_text()):
        header = next((f / name for f in [file.parent, *folders] if (f / name).is_file()), None)
        if header and header not in found:
            reachable(header, folders, found)
    return found


def includes(file: Path, flags: list[str]) -> set[Path]:
    return reachable(file, [Path(flag[2:]) for flag in flags if flag.startswith("-I")], set())


def units(build: Path) -> dict[Path, list[str]]:
    """Each file to check with its flags: the build's own, then sources that it leaves out."""
    found = {}
    for entry in json.loads((build / "compile_commands.json").read_text()):
        words = shlex.split(entry["command"].replace("-isystem ", "-isystem"))
        if not re.search("nanobind-static|cmake_pch|empty.cpp", entry["output"]):
            found[Path(entry["file"])] = [word for word in words if FLAG.match(word)]
    covered = set().union(*(includes(file, flags) for file, flags in found.items()))
    plain = ["-std=c++20", f"-I{ROOT}/src", f"-isystem{ROOT}/build/libraries/include"]
    for folder in ("src", "tests", "examples"):
        found |= {file: plain for file in (ROOT / folder).rglob("*.cpp") if file not in covered}
    return found


def check(file: Path, flags: list[str], passed: Path) -> bool:
    config = ROOT / ".clang-tidy"
    inputs = [config, Path(sys.executable).parent / "clang-tidy", *sorted(includes(file, flags))]
    text = " ".join(flags).encode() + b"".join(path.read_bytes() for path in inputs)
    stamp = passed / hashlib.sha256(text).hexdigest()
    if stamp.exists():
        return True
    command = ["clang-tidy", "--quiet", f"--config-file={config}", str(file), "--", *flags]
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    if result.returncode == 0:
        stamp.touch()
    else:
        print(result.stdout or result.stderr, flush=True)
    return result.returncode == 0


def main() -> int:
    build, jobs, pattern = Path(sys.argv[1]), int(sys.argv[2]), "".join(sys.argv[3:])
    passed = build / "tidy"
    passed.mkdir(exist_ok=True)
    chosen = {file: flags for file, flags in units(build).items() if re.search(pattern, str(file))}
    with ThreadPoolExecutor(jobs) as pool:
        results = list(pool.map(lambda file: check(file, chosen[file], passed), chosen))
    print(f"clang-tidy: {sum(results)} of {len(results)} units are clean")
    return 0 if results and all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
