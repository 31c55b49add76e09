"""Normalised signed distance maps, beside SciPy and the edt package."""

import argparse
import mmap
import multiprocessing
import sys
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from typing import Any

import numpy as np

from benchmarks import harness

SHAPES = [(4, 112, 112, 80), (16, 512, 512)]
CALLS = 3
JOB: dict[str, Any] = {}  # What forked workers inherit.


def make_masks(shape: tuple[int, ...]) -> Any:
    """Blobs that fill a tenth of each mask, like organs in a scan."""
    from scipy import ndimage

    random = np.random.default_rng(0)
    fields = [
        ndimage.gaussian_filter(random.normal(size=shape[1:]), shape[1] / 14)
        for _ in range(shape[0])
    ]
    return np.stack([field > np.quantile(field, 0.9) for field in fields])


def fill_map(index: int) -> None:
    JOB["maps"][index] = JOB["compute"](JOB["masks"][index])


def contender(name: str, masks: Any, threads: int) -> Callable[[], Any]:
    """Peers get forked processes that write to shared memory, as edt holds the GIL."""
    if name == "boresight":
        import boresight

        return partial(boresight.signed_distance, masks, threads=threads)
    import edt
    from scipy.ndimage import distance_transform_edt
    from skimage.segmentation import find_boundaries

    def by_scipy(mask: Any) -> Any:
        inside, outside = distance_transform_edt(mask), distance_transform_edt(~mask)
        result = outside / outside.max() - inside / inside.max()
        result[find_boundaries(mask, mode="inner")] = 0
        return result

    def by_edt(mask: Any) -> Any:
        inside, outside = edt.edt(mask), edt.edt(~mask)
        deepest = inside.max()
        inside[inside == 1] = 0  # The inner boundary, far more cheaply than by find_boundaries.
        outside /= outside.max()
        inside /= deepest
        outside -= inside
        return outside

    one = {"scipy": by_scipy, "edt": by_edt}[name]
    maps = np.frombuffer(mmap.mmap(-1, 4 * masks.size), np.float32).reshape(masks.shape)
    JOB.update(compute=one, masks=masks, maps=maps)
    pool = ProcessPoolExecutor(threads, multiprocessing.get_context("fork"))

    def compute() -> Any:
        list(pool.map(fill_map, range(len(masks))))
        return maps

    return compute


def contend(name: str, path: str, threads: int) -> None:
    compute = contender(name, np.load(path), threads)
    compute()

    def work() -> list[float]:
        for _ in range(CALLS):
            maps = compute()
        return [float(value) for one in maps for value in one.ravel()[::9973]]

    harness.report(work)


def main(arguments: list[str]) -> None:
    parser = argparse.ArgumentParser(prog="./run bench distance")
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--runs", type=int, default=5)
    options = parser.parse_args(arguments)
    harness.WORKLOADS.mkdir(parents=True, exist_ok=True)
    harness.print_row("Masks", "Tool", "ms", "Boresight is faster by", header=True)
    for shape in SHAPES:
        title = " x ".join(map(str, shape))
        path = harness.WORKLOADS / f"masks-{title.replace(' ', '')}.npy"
        np.save(path, make_masks(shape))
        results = harness.race(
            {
                name: partial(
                    harness.measure, __name__, [name, path, options.threads], options.threads
                )
                for name in ("boresight", "edt", "scipy")
            },
            options.runs,
        )
        ours = results["boresight"]
        for name, result in results.items():
            np.testing.assert_allclose(ours.value, result.value, rtol=1e-6, err_msg=name)
            ratio = "" if result is ours else f"{result.seconds / ours.seconds:.1f}x"
            milliseconds = f"{1000 * result.seconds / CALLS:.1f}"
            harness.print_row(title, name, milliseconds, ratio)


if __name__ == "__main__":
    contend(sys.argv[1], sys.argv[2], int(sys.argv[3]))
