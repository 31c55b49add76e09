"""The manual is true: its commands run, and its flags, names and links exist."""

import ast
import json
import os
import re
import shutil
import subprocess
import sys

import numpy as np
import pytest
from infer import faces, tiny
from manual import PAGES, blocks, commands
from PIL import Image
from support import FIXTURES, cli
from video import films

PROTOCOLS = FIXTURES / "protocols"
# Setting up is for CI itself and test_install.py, which also follows the tutorial; training is for
# tests/train/test_examples.py.
SET_UP = re.compile(
    r"pip |cmake |git |cd |\./run (demo|test|bench|lint|fuzz|format|wheel)|.*examples/train_"
)


def put(folder, files):
    """Each value is a text to write, or a path to copy."""
    for name, source in files.items():
        (path := folder / name).parent.mkdir(parents=True, exist_ok=True)
        if isinstance(source, str):
            path.write_text(source)
        else:
            (shutil.copytree if source.is_dir() else shutil.copy)(source, path)


def coco_files(folder):
    cli("demo", "--out", folder)


def yolo_files(folder):
    box = "<bndbox><xmin>2</xmin><ymin>2</ymin><xmax>6</xmax><ymax>6</ymax></bndbox>"
    size = "<size><width>8</width><height>8</height></size>"
    cat = f"<object><name>cat</name>{box}</object>"
    files = {
        "dataset/data.yaml": "val: images\nnames: [cat]",
        "dataset/labels/a.txt": "0 .5 .5 .5 .5",
        "runs/predict/labels/a.txt": "0 .5 .5 .5 .5 .9",
        "VOC/Annotations/a.xml": f"<annotation>{size}{cat}</annotation>",
    }
    put(folder, files)
    (folder / "dataset/images").mkdir()
    Image.new("RGB", (8, 8)).save(folder / "dataset/images/a.png")


def benchmark_files(folder):
    files = {
        "ground_truth": "widerface/gt",
        "predictions": "widerface/dt",
        "ava_val_v2.2.csv": "ava/gt.csv",
        "detections.csv": "ava/dt.csv",
        "groundtruths": "frames/gt",
        "detections": "tubes/dt",
        "finalAnnots.mat": "tubes/finalAnnots.mat",
        "instances_val2017.json": "recall/gt.json",
        "proposals.json": "recall/dt.json",
        "gt.npy": "pose3d/gt.npy",
        "pred.npy": "pose3d/dt.npy",
        "VOC2007/Annotations": "voc/gt",
        "results": "voc/dt",
        "crowdpose_test.json": "crowdpose/gt.json",
        "poses.json": "crowdpose/dt.json",
    }
    put(folder, {name: PROTOCOLS / source for name, source in files.items()})
    truth = json.loads((FIXTURES / "cases/baseline_segm/gt.json").read_text())
    for image in truth["images"]:
        image.update(neg_category_ids=[], not_exhaustive_category_ids=[])
    for category in truth["categories"]:
        category["frequency"] = "f"
    texts = {
        "ava_action_list_v2.2_for_activitynet_2019.pbtxt": 'item {\n  name: "a"\n  id: 1\n}\n',
        "ava_val_excluded_timestamps_v2.2.csv": "-a,0903\n",
        "testlist01.txt": "Dive/v1.avi\n",
        "VOC2007/ImageSets/Main/test.txt": "2007_01\n2007_02\n2008_01\n",
        "lvis_v1_val.json": json.dumps(truth),
        "results.json": FIXTURES / "cases/baseline_segm/dt.json",
    }
    put(folder, texts)
    np.save(folder / "has_3d_joints.npy", np.ones(len(np.load(folder / "gt.npy")), np.int64))


def tracking_files(folder):
    put(folder, {"MOT17/train": PROTOCOLS / "mot/gt", "tracks": PROTOCOLS / "mot/tracks"})


def model_files(folder):
    images, truth = tiny.write_dataset(folder)
    for name in ("model.onnx", "yolox_nano.onnx"):
        tiny.write_onnx(folder / name)
    put(folder, dict.fromkeys(["photos", "aerial", "val", "val2017"], images))
    put(folder, dict.fromkeys(["val.json", "instances_val2017.json"], truth))
    (folder / "train").mkdir()
    for seed in range(20, 40):
        Image.fromarray(tiny.cell_picture(seed)[0]).save(folder / f"train/{seed}.png")


def video_files(folder):
    model_files(folder)
    films.write(folder / "clip.mp4", [tiny.cell_picture(seed)[0] for seed in range(20)])


def face_files(folder):
    faces.write_wider(folder / "WIDER_val")
    (folder / "WIDER_val/gt").rename(folder / "ground_truth")
    faces.write_ultraface(folder / "faces.onnx")


def label_map_files(folder):
    files = dict.fromkeys(["annotations", "labels"], "semantic/truth")
    files |= dict.fromkeys(["predictions", "segmentations"], "semantic/prediction")
    for name, source in {"panoptic_val2017": "gt", "panoptic_results": "pred"}.items():
        files |= {name + end: f"panoptic/{source}{end}" for end in ("", ".json")}
    put(folder, {name: FIXTURES / "segmentation" / source for name, source in files.items()})


def dota_files(folder):
    put(folder, {name: FIXTURES / "dota" / name for name in ("labelTxt", "results")})


def tool_files(folder):
    yolo_files(folder)
    box = {"label": "cat", "points": [[1, 1], [9, 9]], "shape_type": "rectangle"}
    image = '<image id="0" name="a.jpg" width="20" height="20"/>'
    files = {
        "labelme_folder/a.json": json.dumps({"shapes": [box], "imagePath": "a.jpg"}),
        "cvat_export/annotations.xml": f"<annotations>{image}</annotations>",
    }
    for split in ("train2017", "val2017"):
        images, truth = tiny.write_dataset(folder / "made" / split)
        files |= {split: images, f"annotations/instances_{split}.json": truth}
    put(folder, files)


def walk_files(folder):
    """The README's model, and its dataset in Ultralytics' layout."""
    tiny.write_onnx(folder / "model.onnx")
    for split, seeds in {"train": range(20, 30), "val": range(1, 8)}.items():
        (folder / "images" / split).mkdir(parents=True)
        for seed in seeds:
            pixels, objects = tiny.cell_picture(seed)
            Image.fromarray(pixels).save(folder / f"images/{split}/{seed}.png")
            height, width, _ = pixels.shape
            rows = [
                f"{label} {(x1 + x2) / 2 / width} {(y1 + y2) / 2 / height} "
                f"{(x2 - x1) / width} {(y2 - y1) / height}"
                for x1, y1, x2, y2, label in objects
            ]
            put(folder, {f"labels/{split}/{seed}.txt": "\n".join(rows)})
    put(folder, {"data.yaml": "train: images/train\nval: images/val\nnames: [red, green, blue]"})


def run_files(folder):
    put(folder, {"runs/first": FIXTURES / "run_v1"})


# Small files under the names that each page uses.
STAND_INS = {
    "analysis.md": [],
    "convert.md": [tool_files],
    "datasets.md": [yolo_files],
    "distributed.md": [coco_files],
    "formats.md": [yolo_files],
    "large-images.md": [model_files, face_files],
    "mistakes.md": [],
    "predict.md": [model_files],
    "protocols.md": [benchmark_files],
    "quantize.md": [model_files],
    "report.md": [],
    "rotated.md": [dota_files],
    "scoring.md": [coco_files],
    "segmentation.md": [label_map_files],
    "tracking.md": [tracking_files],
    "training.md": [run_files],
    "ultralytics.md": [yolo_files],
    "video.md": [video_files],
}


def to_run(page):
    return [] if page == "tutorial.md" else [c for c in commands(page) if c and not SET_UP.match(c)]


def shell(command, folder):
    path = f"{os.path.dirname(sys.executable)}:{os.defpath}"
    options = {"cwd": folder, "env": os.environ | {"PATH": path}, "text": True}
    done = subprocess.run(["bash", "-ec", command], capture_output=True, **options)
    assert done.returncode == 0, f"{command}\n{done.stdout}\n{done.stderr}"
    return done.stdout


def test_the_readme_walks_from_a_model_to_its_report(tmp_path):
    walk_files(tmp_path)
    predicted, reported = (shell(command, tmp_path) for command in to_run("README.md"))
    first_ap = re.compile(r"\(AP\).* = ([\d.]+)")
    assert first_ap.search(predicted)[1] == first_ap.search(reported)[1]
    assert float(first_ap.search(predicted)[1]) > 0.9
    assert "green" in (tmp_path / "report.html").read_text()


def test_the_readmes_replacements_run(tmp_path):
    for write in (coco_files, tracking_files):
        write(tmp_path)
    shutil.rmtree(tmp_path / "images")
    walk_files(tmp_path)
    shell(to_run("README.md")[0], tmp_path)
    lines = re.findall(r"\| `(boresight .*)` \|", PAGES["README.md"].read_text())
    assert len(lines) > 5
    for line in lines:
        shell(line, tmp_path)


@pytest.mark.parametrize("page", [page for page in PAGES if page != "README.md" and to_run(page)])
def test_every_command_runs(page, tmp_path):
    for write in STAND_INS[page]:
        write(tmp_path)
    for command in to_run(page):
        command = command.replace("./run ", "boresight ").replace("per-node 4", "per-node 2")
        if "$INDEX" in command:
            command = f"for INDEX in $(seq 0 7); do\n{command}\ndone"
        shell(command, tmp_path)


@pytest.mark.parametrize(
    "page",
    ["README.md", "scoring.md", "segmentation.md", "analysis.md", "annotations.md", "report.md"],
)
def test_python_that_needs_only_the_demo_runs(page, tmp_path):
    coco_files(tmp_path / "demo" if page in ("analysis.md", "report.md") else tmp_path)
    code = "\n".join(blocks(page, "python"))
    printed = subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path, text=True)
    assert re.search(r"0\.\d+", printed)


def test_every_flag_and_python_name_exists():
    names = re.findall(r"^  (\w+) {2,}", cli("--help").stdout, re.MULTILINE)
    known = "".join(cli(name, "--help").stdout for name in names)
    other_tools = {"--standalone", "--nproc-per-node", "--epochs"}
    other_tools |= {"--generated", "--only", "--peers", "--runs"}  # The benchmarks'.
    dotted = set()
    for page, path in PAGES.items():
        for flag in set(re.findall(r"`(--[a-z][a-z-]+)", path.read_text())) - other_tools:
            assert re.search(rf"{flag}\b(?!-)", known), (page, flag)
        for code in blocks(page, "python"):
            ast.parse(code)
            dotted.update(re.findall(r"\bboresight(?:\.\w+)+", code))
    # In its own process, since a Run behaves differently once Paddle has been imported.
    resolve = "import pkgutil, sys\nfor name in sys.argv[1:]: pkgutil.resolve_name(name)"
    subprocess.run([sys.executable, "-c", resolve, *sorted(dotted)], check=True)


def test_every_link_leads_somewhere_and_the_readme_lists_every_page():
    for page, path in PAGES.items():
        assert page == "README.md" or f"(docs/{page})" in PAGES["README.md"].read_text()
        for file, anchor in re.findall(r"\]\((?!https?:)([^)#\s]*)#?([^)\s]*)\)", path.read_text()):
            target = path.parent / file if file else path
            assert target.exists(), (page, file)
            if anchor:
                headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
                slugs = [re.sub(r"[^\w -]", "", h.lower()).replace(" ", "-") for h in headings]
                assert anchor in slugs, (page, anchor)
