"""The report of 5,000 images and 500,000 detections: its size, and its speed in Chromium."""

import argparse
import json
import os
import shutil
import statistics
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

import boresight
from benchmarks.harness import ROOT, SHARED, print_row
from benchmarks.workloads import workload

DETECTIONS = 500_000
LIMITS = {"MB": 25, "Seconds to open": 2, "Slowest filter, ms": 100}
# Each is timed from the event until the frame after it has been drawn.
PAINTED = "await new Promise(done => requestAnimationFrame(() => setTimeout(done)))"
TYPE = "Object.assign($('#filters [name={}]'), {{value: '{}'}}).dispatchEvent(new Event('{}'))"
FILTERS = [
    TYPE.format("min_score", "", "input"),
    "$('#kinds [name=false_positive]').click()",
    "$('#kinds [name=background]').click()",
    TYPE.format("class", "person", "change"),
    TYPE.format("min_size", 32, "input"),
    "$('#kinds [name=location]').click()",
    TYPE.format("min_iou", 0.3, "input"),
    TYPE.format("slice", 3, "change"),
    "$('#kinds [name=false_negative]').click()",
    "$('#reset').click()",
]


def inputs() -> tuple[Path, Path, Path]:
    """The box workload, with real photographs of the right sizes and exactly DETECTIONS rows."""
    source = workload("bbox")
    folder = source[0].parent.with_name("page")
    if not folder.exists():
        draft = folder.with_name("page.draft")
        shutil.rmtree(draft, ignore_errors=True)
        (draft / "images").mkdir(parents=True)
        truth, results = (json.loads(path.read_bytes()) for path in source)
        photographs = sorted((SHARED / "data" / "val2017-images" / "images").iterdir())
        made: dict[tuple[int, tuple[int, int]], Path] = {}
        sizes = [Image.open(path).size for path in photographs]
        for i, image in enumerate(truth["images"]):
            size = (image["width"], image["height"])
            fitting = [place for place, own in enumerate(sizes) if own == size] or [0]
            key = (fitting[i % len(fitting)], size)
            image |= {"file_name": f"{image['id']:012}.jpg", "camera": i % 20}
            path = draft / "images" / image["file_name"]
            if key in made:
                os.link(made[key], path)
            else:
                Image.open(photographs[key[0]]).resize(size).save(path, quality=92)
                made[key] = path
        random = np.random.default_rng(0)
        for place in random.integers(len(results), size=max(DETECTIONS - len(results), 0)):
            row = results[place]
            box = (np.array(row["bbox"]) * random.uniform(0.8, 1.2, 4)).tolist()
            results.append(row | {"bbox": box, "score": row["score"] * random.random()})
        (draft / "gt.json").write_text(json.dumps(truth))
        (draft / "dt.json").write_text(json.dumps(results[:DETECTIONS]))
        draft.rename(folder)
    return folder / "gt.json", folder / "dt.json", folder / "images"


def use(browser: Any, page: Path) -> list[float]:
    """Seconds until the page is loaded and drawn, and then the milliseconds of each filter."""
    browser.open(page)
    times = [browser.run(f"(async () => {{ {PAINTED}; return performance.now() / 1000; }})()")]
    browser.run(f"(async () => {{ $('#mistakes').scrollIntoView(); {PAINTED}; }})()")
    for action in FILTERS:
        before = browser.address()
        timed = f"const start = performance.now(); {action}; {PAINTED}"
        times.append(
            browser.run(f"(async () => {{ {timed}; return performance.now() - start; }})()")
        )
        if browser.address() == before or not browser.texts(".crop"):
            raise SystemExit(f"This filter did nothing, or left nothing to draw: {action}")
        time.sleep(0.3)  # As a person would, while the pictures arrive.
    return times


def main(arguments: list[str]) -> None:
    parser = argparse.ArgumentParser(prog="./run bench page", description=__doc__)
    parser.add_argument("--runs", type=int, default=3)
    runs = parser.parse_args(arguments).runs
    program = shutil.which("chromium") or shutil.which("chromium-browser")
    if program is None:
        raise SystemExit("This benchmark needs Chromium.")
    sys.path.append(str(ROOT / "tests"))
    from analysis.browser import Browser

    truth, results, images = inputs()
    print_row("Pictures", "Seconds to write", *LIMITS, "Median filter, ms", header=True)
    missed = []
    with tempfile.TemporaryDirectory() as scratch:
        browser = Browser(program, Path(scratch) / "profile")
        try:
            for name in ("embedded", "linked"):
                page, start = Path(scratch) / f"{name}.html", time.perf_counter()
                boresight.report(
                    truth, results, page, images=images, link_images=name == "linked", by="camera"
                )
                written = time.perf_counter() - start
                opened, *filters = np.median([use(browser, page) for _ in range(runs)], axis=0)
                figures = [page.stat().st_size / 1e6, opened, max(filters)]
                cells = [written, *figures, statistics.median(filters)]
                print_row(name, *(f"{cell:.2f}" for cell in cells))
                pairs = zip(LIMITS.items(), figures, strict=True)
                missed += [
                    f"{name}: {what} is over {most}" for (what, most), got in pairs if got > most
                ]
        finally:
            browser.close()
    if missed:
        raise SystemExit("\n".join(missed))
