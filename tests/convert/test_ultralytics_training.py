"""Ultralytics trains from what `convert` writes."""

import json
import os
import subprocess
import sys

import pytest
from convert.samples import box, write_coco
from support import cli

# One process for all tasks, since importing Ultralytics takes longer than this training.
TRAIN = """
import json, sys
from ultralytics import YOLO, settings
settings.update(sync=False)
import ultralytics.data.utils
ultralytics.data.utils.check_font = lambda *_: None  # It would download one, for plots.
seen = {}
for model, data in json.loads(sys.argv[1]).items():
    yolo = YOLO(model)
    yolo.train(data=data, epochs=1, imgsz=64, batch=4, workers=0, plots=False, amp=False,
               device="cpu", project="runs", save=False, verbose=False)
    labels = yolo.trainer.train_loader.dataset.labels
    seen[model] = {
        "names": list(yolo.trainer.data["names"].values()),
        "images": [len(labels), len(yolo.trainer.test_loader.dataset)],
        "classes": labels[0]["cls"].ravel().tolist(),
        "boxes": labels[0]["bboxes"].tolist(),
        "polygons": len(labels[0]["segments"]),
        "keypoints": labels[0]["keypoints"] is not None and labels[0]["keypoints"].tolist(),
        "loss": float(yolo.trainer.loss),
    }
json.dump(seen, open("seen.json", "w"))
"""


@pytest.mark.heavy
def test_ultralytics_trains_on_boxes_polygons_and_poses(tmp_path):
    parts = [[20, 10, 30, 10, 30, 30], [40, 10, 60, 10, 60, 30, 40, 30]]
    points = {"keypoints": [30, 20, 2, 50, 20, 1], "num_keypoints": 2}
    # The second reaches outside the image, for which Ultralytics would discard the image.
    outside = [[150, 50, 230, 50, 230, 90, 150, 90]]
    objects = [box(3, [20, 10, 40, 20], segmentation=parts, **points)]
    objects.append(box(7, [150, 50, 80, 40], segmentation=outside))
    objects += [record | {"image_id": i} for record in objects for i in (12, 13)]
    tasks = {"yolo11n.yaml": "bbox", "yolo11n-seg.yaml": "segm", "yolo11n-pose.yaml": "keypoints"}
    for split, images in [("train", 4), ("val", 3)]:
        gt = write_coco(
            tmp_path / split, objects, images, f"{split}.json", keypoints=["left", "right"]
        )
        for shapes in tasks.values():
            cli("convert", gt, tmp_path / shapes, "--to", "yolo", "--shapes", shapes)

    (tmp_path / "config").mkdir()
    offline = {"YOLO_OFFLINE": "true", "YOLO_AUTOINSTALL": "false"}
    environment = os.environ | offline | {"YOLO_CONFIG_DIR": str(tmp_path / "config")}
    jobs = {model: str(tmp_path / shapes / "data.yaml") for model, shapes in tasks.items()}
    command = [sys.executable, "-c", TRAIN, json.dumps(jobs)]
    done = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr

    seen = json.loads((tmp_path / "seen.json").read_text())
    for task in seen.values():
        assert task["names"] == ["yes", 'bolt: "é" & <nut>'] and task["images"] == [4, 3]
        assert task["classes"] == [0, 1] and task["loss"] > 0
        assert task["boxes"][0] == pytest.approx([0.2, 0.2, 0.2, 0.2])
        assert task["boxes"][1] == pytest.approx([0.875, 0.7, 0.25, 0.4])
    assert [task["polygons"] for task in seen.values()] == [0, 2, 0]
    assert seen["yolo11n-pose.yaml"]["keypoints"][0][1] == pytest.approx([0.25, 0.2, 1])
