"""How the head, the preprocessing, the classes and the thresholds follow from the model."""

import json

import numpy as np
import pytest
from infer import bars, tiny
from support import cli, shared

from boresight import Detector, InvalidInput

CELLS = 84  # Of the three grids over 64 x 64 pixels.
IMAGE = np.zeros((64, 64, 3), np.uint8)


class Constant:
    """It gives these outputs, or zeros of these shapes, and keeps its last inputs."""

    def __init__(self, outputs, metadata=None, others=(), side=64):
        self.outputs = {k: np.zeros(v) if isinstance(v, tuple) else v for k, v in outputs.items()}
        self.declared_inputs = [("images", "float32", (1, 3, side, side)), *others]
        self.metadata = metadata or {}

    def run(self, *inputs):
        self.inputs = [array.copy() for array in inputs]
        return self.outputs


def config(model_type, names, preprocessor=None, **rest):
    files = {"config.json": {"model_type": model_type, "id2label": dict(enumerate(names)), **rest}}
    files |= {"preprocessor_config.json": preprocessor} if preprocessor else {}
    return {name: json.dumps(value) for name, value in files.items()}


def queries(classes, count=10):
    return {"logits": (1, count, classes), "pred_boxes": (1, count, 4)}


SIZES = [("orig_target_sizes", "int64", (1, 2))]
FINAL = {"labels": (1, 300), "boxes": (1, 300, 4), "scores": (1, 300)}


@pytest.mark.parametrize(
    ("outputs", "others", "preset"),
    [
        ({"out": (1, CELLS, 85)}, [], "yolox"),
        ({"out": (1, 3 * CELLS, 85)}, [], "yolov5"),
        ({"out": (1, 3 * (CELLS + 1), 85)}, [], "yolov5"),
        ({"out": (1, 5, CELLS)}, [], "yolov8"),
        ({"out": (1, 116, CELLS), "protos": (1, 32, 16, 16)}, [], "yolov8-seg"),
        ({"out": (1, 300, 38), "protos": (1, 32, 16, 16)}, [], "yolov8-seg"),
        (queries(92, 100), [("pixel_mask", "int64", (1, 64, 64))], "detr"),
        (queries(80, 300), [], "rt-detr"),
        (FINAL, SIZES, "rt-detr"),
        ({"dets": (1, 300, 4), "labels": (1, 300, 91)}, [], "rf-detr"),
        ({"boxes": (0, 4), "labels": (0,), "scores": (0,)}, [], "torchvision"),
    ],
)
def test_outputs_that_only_one_family_gives_need_no_preset(outputs, others, preset):
    detector = Detector(Constant(outputs, others=others), min_score=0.6)
    assert detector.description.startswith(f"{preset}, from its outputs")
    assert len(detector(IMAGE).scores) == 0


@pytest.mark.parametrize(
    ("outputs", "message"),
    [
        ({"out": (1, 20, CELLS)}, "does not settle it.*yolov8 or yolov8-pose or yolov8-obb"),
        ({"out": (1, 300, 6)}, "does not settle it.*rt-detr or yolov8"),
        (queries(5), "does not settle it.*detr or deformable-detr"),
        ({"out": (1, 1000)}, r"out \[1, 1000\], which no preset reads.*decoder"),
        ({"out": (1, 3 * CELLS, 38), "protos": (1, 32, 16, 16)}, "no preset reads"),
    ],
)
def test_outputs_that_could_be_several_things_are_never_guessed_at(outputs, message):
    with pytest.raises(InvalidInput, match=message):
        Detector(Constant(outputs))


@pytest.mark.parametrize("file", ["yolox_nano", "nanodet_m_320", "ultraface-slim-320"])
def test_published_files_are_recognized(file):
    description = Detector(shared(f"data/models/{file}.onnx"), threads=1).description
    assert file.startswith(description.split(",")[0])


@pytest.mark.parametrize(
    ("backend", "preset", "message"),
    [
        (bars.Bars("obb"), "yolov8", "its metadata says that the model is yolov8-obb"),
        (bars.Bars("detect"), "yolox", "its metadata says that the model is yolov8"),
        (Constant(queries(2), config("rt_detr", "ab")), "detr", "config.json says .* rt-detr"),
        (Constant({}, {"task": "classify", "names": ["a"]}), None, 'its task is "classify"'),
        (Constant({}, {"task": "pose", "names": "{0: 'a'"}), None, 'metadata "names"'),
        (Constant({}, {"task": "detect", "names": ["a"], "imgsz": "[big]"}), None, '"imgsz"'),
    ],
)
def test_metadata_that_contradicts_the_preset_or_is_damaged_is_an_error(backend, preset, message):
    with pytest.raises(InvalidInput, match=message):
        Detector(backend, preset)


def test_outputs_with_other_classes_than_the_metadata_are_an_error():
    metadata = {"task": "detect", "names": ["a", "b"], "end2end": False}
    with pytest.raises(InvalidInput, match=r"3 classes .* names 2"):
        Detector(Constant({"out": (1, 7, CELLS)}, metadata))(IMAGE)


def test_the_command_prints_what_it_chose(cells, dataset):
    printed = cli("predict", cells, dataset[0]).stderr
    assert "model: yolox, from its outputs; 64 x 64 letterbox, bgr, mean 0, std 1" in printed


def test_a_config_of_another_model_in_the_folder_is_passed_over(tmp_path):
    (tmp_path / "config.json").write_text(config("detr", "abc")["config.json"])
    assert Detector(tiny.write_onnx(tmp_path / "cells.onnx")).description.startswith("yolox")


@pytest.mark.parametrize(
    ("settings", "fix"),
    [
        ({"mean": (0.485, 0.456, 0.406), "std": (0.229, 0.224, 0.225)}, "58.395,57.12,57.375"),
        ({"mean": 0.5}, 'mean="127.5"'),
        ({"mean": 0, "std": 0.5}, 'std="127.5"'),
    ],
)
def test_a_mean_or_std_from_0_to_1_gets_the_numbers_to_give(settings, fix):
    with pytest.raises(InvalidInput, match=f"from 0 to 1. Multiply them by 255: .*{fix}"):
        Detector(bars.Bars("detect"), **settings)


def test_a_preprocessor_config_gives_the_size_and_the_normalization():
    preprocessor = {"size": {"height": 32, "width": 48}, "image_mean": [0.5] * 3, "image_std": 0.25}
    backend = Constant(queries(3), config("detr", "ab", preprocessor), side=None)
    batch = Detector(backend).preprocess(IMAGE + 255)
    assert batch.shape == (1, 3, 32, 48) and np.allclose(batch, 2)
    preprocessor |= {"size": {"shortest_edge": 32, "longest_edge": 40}, "do_normalize": False}
    backend.metadata = config("detr", "ab", preprocessor)
    batch = Detector(backend).preprocess(IMAGE[:32] + 255)
    assert batch.shape == (1, 3, 20, 40) and np.allclose(batch, 1)


def test_the_way_back_undoes_the_stretch_of_a_rounded_side():
    output = np.zeros((1, 5, CELLS))
    output[0, :, 0] = 32, 31.5, 64, 7, 0.9  # 6.6 rows became 7.
    found = Detector(Constant({"out": output}), clip=False)(np.zeros((66, 640, 3), np.uint8))
    np.testing.assert_allclose(found.boxes_xyxy, [[0, 0, 640, 66]], atol=1e-3)


def test_rt_detrs_own_export_gets_the_width_first_and_gives_integer_labels():
    outputs = {"labels": np.int64([[4, 2]]), "scores": np.float16([[0.25, 0.5]])}
    outputs["boxes"] = np.float32([[[0, 0, 48, 16], [48, 16, 96, 32]]])
    backend = Constant(outputs, others=SIZES, side=None)
    found = Detector(backend, size=(96, 32))(IMAGE)
    assert backend.inputs[1].dtype == np.int64 and backend.inputs[1].tolist() == [[96, 32]]
    assert found.boxes_xyxy.tolist() == [[32, 32, 64, 64], [0, 0, 32, 32]]
    assert found.labels.tolist() == [2, 4] and found.scores.tolist() == [0.5, 0.25]


def test_yolov5_multiplies_by_the_objectness_and_has_names():
    rows = np.zeros((1, 3 * CELLS, 7))
    rows[0, [3, 100, 251]] = [
        [20, 20, 10, 10, 0.8, 0.5, 0.25],
        [21, 20, 10, 10, 0.5, 0.5, 0.25],  # Suppressed.
        [60, 40, 20, 10, 0.5, 0.1, 1.0],
    ]
    backend = Constant({"output0": rows}, {"stride": 32, "names": {0: "cat", 1: "dog"}})
    found = Detector(backend).detections([np.zeros((96, 128, 3), np.uint8)])[0]
    assert list(found.category_names) == ["dog", "cat"]
    np.testing.assert_allclose(found.scores, [0.5, 0.4])
    assert found.boxes_xyxy.tolist() == [[100, 54, 128, 74], [30, 14, 50, 34]]


def write_truth(folder, categories, category_id):
    from PIL import Image

    Image.fromarray(IMAGE).save(folder / "1.png")
    box = {"bbox": [16, 16, 32, 32], "area": 1024, "iscrowd": 0, "category_id": category_id}
    truth = {"images": [{"id": 1, "file_name": "1.png", "width": 64, "height": 64}]}
    truth |= {"annotations": [{"id": 1, "image_id": 1} | box], "categories": categories}
    (folder / "gt.json").write_text(json.dumps(truth))
    return folder / "gt.json"


@pytest.mark.parametrize("family", ["detr", "torchvision"])
@pytest.mark.parametrize("ids", ["COCO's", "from 0"])
def test_labels_that_are_cocos_ids_need_no_flag(family, ids, tmp_path):
    categories = json.loads(shared("data/val2017-images/gt.json").read_text())["categories"]
    categories.sort(key=lambda category: category["id"])
    if ids == "from 0":
        categories = [category | {"id": i} for i, category in enumerate(categories)]
    (dog,) = (category["id"] for category in categories if category["name"] == "dog")
    logits = np.zeros((1, 100, 92))
    logits[0, 0, 18] = logits[0, 1:, 91] = 9
    outputs = {
        "detr": {"logits": logits, "pred_boxes": np.full((1, 100, 4), 0.5)},
        "torchvision": {"boxes": np.float32([[16, 16, 48, 48]]), "labels": np.int64([18])}
        | {"scores": np.float32([0.9])},
    }[family]
    result = Detector(Constant(outputs)).predict(
        tmp_path, gt=write_truth(tmp_path, categories, dog)
    )
    assert result.scores["AP"] == pytest.approx(1)


def test_with_ground_truth_thresholds_are_the_familys_own_unless_given_or_released(tmp_path):
    output = np.zeros((1, 6, CELLS))
    output[0, :, 0] = 32, 32, 32, 32, 0.5, 0.005
    backend = Constant({"out": output}, {"task": "detect", "names": ["cat", "dog"]})
    gt = write_truth(tmp_path, [{"id": 1, "name": "Dog"}, {"id": 2, "name": "cat"}], 1)

    def run(gt, **settings):
        return Detector(backend, **settings).predict(
            tmp_path / "1.png" if not gt else tmp_path, gt=gt
        )

    validated = run(gt)
    assert validated.scores["AP"] == pytest.approx(1)
    assert list(validated.detections.rows.category_ids) == [2, 1]
    assert any("min_score=0.001" in note for note in validated.scores.notes)
    assert len(run(None).detections) == 1
    assert run(gt, min_score=0.01).scores["AP"] == run(gt, preset="yolov8").scores["AP"] == 0
