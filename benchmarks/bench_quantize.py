"""Whole searches on real detectors, beside NNCF's accuracy-controlled mode. About 25 minutes.

Every contender calibrates and searches on train2017-calib50, and is scored on val2017-images.
NNCF also gets the labels of the 50, which it needs. The example's detector has generated scenes.
Boresight falls back to a safer candidate if its first one is over budget on val2017-images. Where
"Scored" is above 1, its AP has had that help, which NNCF's never has.
"""

import argparse
import functools
import importlib
import json
import logging
import os
import resource
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import numpy as np
from boresight._backends import open_backend

import boresight
from benchmarks.harness import ROOT, SHARED, WORKLOADS, print_row
from boresight import _mnn

CALIBRATION, HELD_OUT = SHARED / "data/train2017-calib50", SHARED / "data/val2017-images"
MODELS = {"yolox": "yolox_nano.onnx", "nanodet": "nanodet_m_320.onnx"}
TOOLS = ("onnxruntime", "tight", "allow-slower", "mnn", "nncf")
CASES = [f"{model}:{tool}" for tool in TOOLS for model in MODELS]
CASES += ["detr:onnxruntime", "shapes:torch", "shapes:onnx"]
DETR_SIDE = 416
FOLDER = WORKLOADS / "quantize"


def exported_detr() -> Path:
    """facebook/detr-resnet-50, from Hugging Face."""
    folder = FOLDER / f"detr{DETR_SIDE}"
    if not (folder / "model.onnx").exists():
        detr = importlib.import_module("tests.infer.detr")
        detr.export(*detr.load(), folder, DETR_SIDE)
    return folder / "model.onnx"


class Case:
    """A float model, its data, and where its int8 twin goes."""

    def __init__(self, name: str, threads: int) -> None:
        self.name, self.threads = name, threads
        family, self.tool = name.split(":")
        suffix = {"mnn": "mnn", "torch": "pt"}.get(self.tool, "onnx")
        self.out = FOLDER / f"{family}-{self.tool}.{suffix}"
        self.model: Any
        self.settings: dict[str, Any] = {"preset": family}
        if family == "shapes":
            self._prepare_shapes()
            return
        if family == "detr":
            self.model, self.settings = exported_detr(), {}
        else:
            self.model = SHARED / "data/models" / MODELS[family]
        self.calibrate, self.images = CALIBRATION / "images", HELD_OUT / "images"
        self.gt = HELD_OUT / "gt.json"
        if self.tool == "mnn":
            _mnn.convert(self.model, FOLDER / f"{family}.mnn")
            self.model = FOLDER / f"{family}.mnn"

    def _prepare_shapes(self) -> None:
        sys.path.append(str(ROOT / "examples"))
        import export_shapes as shapes

        run = FOLDER / "shapes"
        if not (run / "weights.pth").exists():
            command = [sys.executable, ROOT / "examples/train_shapes.py", "--out", run]
            subprocess.run(list(map(str, command)), stdout=sys.stderr, check=True)
        self.model, self.settings = shapes.load(run / "weights.pth"), shapes.SETTINGS
        self.calibrate, _ = shapes.write_scenes(run / "calibrate", 50, seed=1)
        self.images, self.gt = shapes.write_scenes(run / "held_out", 500, seed=3)
        if self.tool == "onnx":
            self.model = shapes.export(self.model, run / "float.onnx")

    def int8(self) -> Any:
        return boresight.load_int8(self.model, self.out) if self.tool == "torch" else self.out


def ours(case: Case) -> dict[str, Any]:
    try:
        return boresight.quantize(
            case.model,
            case.out,
            calibrate=case.calibrate,
            images=case.images,
            gt=case.gt,
            max_drop=0.005 if case.tool == "tight" else 0.01,
            allow_slower=case.tool == "allow-slower",
            threads=case.threads,
            progress=lambda step: print(step, file=sys.stderr),
            **case.settings,
        )
    except boresight.AccuracyLost as lost:
        return lost.report


def with_nncf(case: Case, ranking_images: int) -> dict[str, Any]:
    os.environ["NNCF_CI"] = "1"  # Its telemetry is on otherwise.
    import nncf
    import onnx

    nncf.set_log_level(logging.ERROR)
    detector = boresight.Detector(case.model, threads=case.threads, **case.settings)
    truth = json.loads((CALIBRATION / "gt.json").read_text())
    categories = sorted(category["id"] for category in truth["categories"])
    items = [(i, detector.preprocess(case.calibrate / i["file_name"])) for i in truth["images"]]
    whole, single = (boresight.Evaluator(CALIBRATION / "gt.json", threads=1) for _ in range(2))

    def validate(model: Any, subset: Iterable[Any]) -> tuple[float, list[float]]:
        onnx.save(model, FOLDER / "trial.onnx")
        network, each = open_backend(FOLDER / "trial.onnx", threads=case.threads), []
        whole.reset()
        for image, batch in subset:
            found = detector.postprocess(network.run(batch), image["width"], image["height"])
            ids = [categories[label] for label in found.labels]
            single.reset()
            for one in (whole, single):
                one.add(
                    image["id"], boxes_xyxy=found.boxes_xyxy, scores=found.scores, category_ids=ids
                )
            each.append(single.compute(missing="skip")["AP"] or 0.0)
        return whole.compute(missing="skip")["AP"] or 0.0, each

    from boresight._quantize.onnx_graph import load_simplified

    model = load_simplified(onnx.load(case.model), FOLDER)  # Per-channel scales need opset 13.
    data = nncf.Dataset(items, lambda item: {model.graph.input[0].name: item[1]})
    restorer = nncf.AdvancedAccuracyRestorerParameters(ranking_subset_size=ranking_images)
    int8 = nncf.quantize_with_accuracy_control(
        model, data, data, validate, max_drop=0.01, advanced_accuracy_restorer_parameters=restorer
    )
    onnx.save(int8, case.out)

    def figures(path: Path) -> dict[str, Any]:
        detector = boresight.Detector(path, threads=case.threads, **case.settings)
        scores = detector.predict(case.images, gt=case.gt).scores
        return {"metrics": scores and scores.metrics, "bytes": path.stat().st_size}

    expanded = {node.output[0] for node in int8.graph.node if node.op_type == "DequantizeLinear"}
    convs = [node for node in int8.graph.node if node.op_type == "Conv"]
    floats = [node.name for node in convs if node.input[1] not in expanded]
    report = {"float": figures(case.model), "int8": figures(case.out), "passed": True}
    return report | {"layers": len(convs), "float_layers": floats, "weight_only_layers": []}


def timed(work: Callable[[], dict[str, Any]]) -> dict[str, Any]:
    def cpu() -> float:
        children = resource.getrusage(resource.RUSAGE_CHILDREN)
        return time.process_time() + children.ru_utime + children.ru_stime

    start, cpu_start = time.perf_counter(), cpu()
    report = work()
    return report | {"seconds": time.perf_counter() - start, "cpu_seconds": cpu() - cpu_start}


def latencies(case: Case, threads: int) -> str:
    """Medians of up to 100 runs each, in turns of five, for 15 seconds or three turns."""
    if case.tool == "torch":
        sys.modules["torch"].set_num_threads(threads)
    photo = sorted(case.calibrate.iterdir())[0]
    networks = [open_backend(model, threads=threads) for model in (case.model, case.int8())]
    image = boresight.Detector(networks[0], **case.settings).preprocess(photo)
    batch = [image]
    if case.name.startswith("detr"):
        batch.append(np.ones_like(image[:, 0], np.int64))  # Its pixel_mask.
    times: list[list[float]] = [[], []]
    enough = time.perf_counter() + 15
    while len(times[0]) < 15 or (len(times[0]) < 100 and time.perf_counter() < enough):
        for network, taken in zip(networks, times, strict=True):
            network.run(*batch)
            for _ in range(5):
                start = time.perf_counter()
                network.run(*batch)
                taken.append(1000 * (time.perf_counter() - start))
    before, after = map(statistics.median, times)
    return f"{before:.2f} → {after:.2f} ({before / after:.2f}x)"


def print_case(case: Case, report: dict[str, Any], timings: bool) -> None:
    before, after = report["float"], report["int8"]
    floats, weight_only = len(report["float_layers"]), len(report["weight_only_layers"])
    written = timings and report["passed"]
    print_row(
        case.name + ("" if report["passed"] else " (over budget)"),
        *(f"{before['metrics'][m]:.4f} → {after['metrics'][m]:.4f}" for m in ("AP", "APs")),
        f"{after['bytes']:,} ({after['bytes'] / before['bytes']:.0%})",
        f"{floats} + {weight_only} of {report['layers']}",
        report.get("trials", "-"),
        report.get("candidates_scored", "-"),
        *(latencies(case, threads) if written else "-" for threads in (1, 2)),
        f"{report['cpu_seconds']:.0f} ({report['seconds']:.0f})",
    )


def main(arguments: list[str]) -> None:
    parser = argparse.ArgumentParser(prog="./run bench quantize", description=__doc__)
    parser.add_argument("--only", nargs="+", choices=CASES, default=CASES)
    parser.add_argument("--threads", type=int, default=0, help="for the searches")
    parser.add_argument("--ranking-images", type=int, default=50, help="NNCF's ranking_subset_size")
    parser.add_argument("--step", choices=("search", "time"), help="do only this")
    options = parser.parse_args(arguments)
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    FOLDER.mkdir(parents=True, exist_ok=True)

    vnni = "vnni" in Path("/proc/cpuinfo").read_text()
    print(f"This CPU has {'' if vnni else 'no '}VNNI.\n")
    columns = ["Case", "AP", "APs", "Bytes", "Float layers: accuracy + speed", "Trials", "Scored"]
    print_row(*columns, "ms, 1 thread", "ms, 2 threads", "CPU s (wall)", header=True)
    for name in options.only:
        if not name.startswith("shapes") and not HELD_OUT.exists():
            print_row(name, "needs ../shared/data")
            continue
        case = Case(name, options.threads)
        saved = case.out.with_suffix(".json")
        if options.step != "time":
            peer = functools.partial(with_nncf, case, options.ranking_images)
            report = timed(peer if case.tool == "nncf" else functools.partial(ours, case))
            saved.write_text(json.dumps(report))
        print_case(case, json.loads(saved.read_text()), options.step != "search")
