"""Finding leaks between splits, beside Pillow with imagehash; and how the time grows."""

import argparse
import io
import multiprocessing
import os
import sys
from functools import partial
from importlib.metadata import version
from pathlib import Path

import imagehash
import numpy as np
from PIL import Image

import boresight
from benchmarks.harness import SHARED, WORKLOADS, measure, print_row, race, report

PEERS = {"imagehash": False, "imagehash, draft mode": True}
MOST_BITS_APART = 6


def add_image(folder: Path, split: str, name: str, content: bytes) -> None:
    for kind, file, data in [("images", "jpg", content), ("labels", "txt", b"0 .5 .5 .2 .2\n")]:
        (folder / kind / split).mkdir(parents=True, exist_ok=True)
        (folder / kind / split / f"{name}.{file}").write_bytes(data)


def jpeg(image: Image.Image, quality: int) -> bytes:
    image.save(buffer := io.BytesIO(), "JPEG", quality=quality)
    return buffer.getvalue()


def photographs() -> Path:
    """The shared photographs as they are, and in val a copy of every tenth."""
    folder = WORKLOADS / "check-photographs"
    if not (folder / "data.yaml").exists():
        for number, path in enumerate(sorted(SHARED.glob("data/*2017-*/images/*.jpg"))):
            add_image(folder, "train", str(number), path.read_bytes())
            if number % 10 == 0:
                image = Image.open(path)
                half = image.resize((image.width // 2, image.height // 2))
                add_image(folder, "val", str(number), jpeg(half, 70))
        (folder / "data.yaml").write_text("train: images/train\nval: images/val\nnames: [a]\n")
    return folder


def crops(count: int) -> Path:
    """Small pictures, so that the search shows: each is a random part of a photograph."""
    folder = WORKLOADS / f"check-{count}"
    if not (folder / "data.yaml").exists():
        sources = [Image.open(path).reduce(2) for path in photographs().glob("images/train/*")]
        random = np.random.default_rng(0)
        for number in range(count):
            source = sources[number % len(sources)]
            left, top = random.integers(0, np.array(source.size) - 63).tolist()
            part = source.crop((left, top, left + 64, top + 64))
            add_image(folder, "val" if number % 9 == 0 else "train", str(number), jpeg(part, 80))
        (folder / "data.yaml").write_text("train: images/train\nval: images/val\nnames: [a]\n")
    return folder


def hash_of(path: Path, draft: bool) -> int:
    image = Image.open(path)
    if draft:
        image.draft("L", (32, 32))
    return int(str(imagehash.phash(image)), 16)


def leaks_by_peer(folder: Path, draft: bool) -> int:
    splits = [sorted(folder.glob(f"images/{split}/*")) for split in ("train", "val")]
    cpus, work = len(os.sched_getaffinity(0)), partial(hash_of, draft=draft)
    if cpus == 1:
        hashes = [list(map(work, paths)) for paths in splits]
    else:
        with multiprocessing.get_context("fork").Pool(cpus) as pool:
            hashes = [pool.map(work, paths, 8) for paths in splits]
    train, val = (np.array(values, np.uint64) for values in hashes)
    return int((np.bitwise_count(train[:, None] ^ val).min(axis=0) <= MOST_BITS_APART).sum())


def leaks_by_us(folder: Path) -> int:
    problems = boresight.check(folder / "data.yaml").problems
    return sum(problem["count"] for problem in problems if problem["kind"] == "leak")


def contend(engine: str, folder: str) -> None:
    if engine == "boresight":
        report(partial(leaks_by_us, Path(folder)))
    else:
        imagehash.phash(Image.open(next(Path(folder).glob("images/val/*"))))  # Its late imports.
        report(partial(leaks_by_peer, Path(folder), PEERS[engine]))


def main(arguments: list[str]) -> None:
    parser = argparse.ArgumentParser(prog="./run bench check", description=__doc__)
    parser.add_argument("--threads", nargs="+", type=int, default=[1, 2])
    parser.add_argument("--counts", nargs="*", type=int, default=[10_000, 100_000])
    parser.add_argument("--runs", type=int, default=5)
    options = parser.parse_args(arguments)
    print(f"Pillow {version('pillow')}, imagehash {version('imagehash')}\n")
    folder, engines = photographs(), ["boresight", *PEERS]
    planted = len(list(folder.glob("images/val/*")))
    print_row("Threads", *engines, "Ratio", "To draft mode", "Target", header=True)
    for threads in options.threads:
        contenders = {name: partial(measure, __name__, [name, folder], threads) for name in engines}
        ours, *peers = race(contenders, options.runs).values()
        if ours.value != planted:
            raise SystemExit(f"we found {ours.value} of {planted} copies")
        cells = [f"{1e3 * one.seconds:.0f} ms, {one.value} copies" for one in (ours, *peers)]
        print_row(threads, *cells, *(f"{one.seconds / ours.seconds:.1f}x" for one in peers), "3x")
    print()
    print_row("Pictures", "Time", "For each", "Peak memory", header=True)
    for count in options.counts:
        taken = measure(__name__, ["boresight", crops(count)], max(options.threads))
        each = f"{1e6 * taken.seconds / count:.0f} µs"
        print_row(count, f"{taken.seconds:.2f} s", each, f"{taken.peak_mib:.0f} MiB")


if __name__ == "__main__":
    contend(*sys.argv[1:])
