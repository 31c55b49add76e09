"""`check --results`: wrong labels are planted, and must come first."""

import base64
import io
import json
import re

import numpy as np
import pandas as pd
import pytest
from coco_reference import write_pair
from PIL import Image
from support import ROOT, cli, cli_json, shared

import boresight

NAMES = ["=cat", "<b>dog", "bird"]


def three_errors(folder, scale=lambda score: score):
    """Twelve images of three objects, which a model finds; it also has weak false positives."""
    random = np.random.default_rng(0)
    images, objects, results = [], [], []
    (folder / "images").mkdir(parents=True)
    for i in range(12):
        images.append({"id": i, "file_name": f"{i}.png", "width": 300, "height": 200})
        pixels = np.kron(
            random.integers(0, 99, (4, 6, 3), np.uint8), np.ones((50, 50, 1), np.uint8)
        )
        for k in range(3):
            box = [10 + 100 * k, 20, 60, 70]
            pixels[20:90, box[0] : box[0] + 60, k] = 255
            one = {"image_id": i, "category_id": k + 1, "bbox": box}
            objects.append(one | {"id": 100 + len(objects), "area": 4200})
            results.append(one | {"score": scale(random.uniform(0.7, 0.95))})
        stray = {"image_id": i, "category_id": 1, "bbox": [20 * i, 130, 30, 30]}
        results.append(stray | {"score": scale(random.uniform(0.02, 0.2))})
        Image.fromarray(pixels).save(folder / f"images/{i}.png")
    objects[3]["category_id"] = 2
    objects[7]["bbox"] = [135, 35, 60, 70]
    del objects[11]
    categories = [{"id": k + 1, "name": name} for k, name in enumerate(NAMES)]
    return write_pair(
        folder, {"images": images, "annotations": objects, "categories": categories}, results
    )


PLANTED = {
    (1, "class", (10, 20, 60, 70)),
    (2, "location", (135, 35, 60, 70)),
    (3, "missing", (210, 20, 60, 70)),
}


def first_three(suspects):
    return {(one["image_id"], one["kind"], tuple(one["bbox"])) for one in suspects[:3]}


@pytest.mark.parametrize("scale", [lambda s: s, lambda s: s / 3, lambda s: 100 * s - 50])
def test_one_error_of_each_kind_comes_first_whatever_the_scores_scale(tmp_path, scale):
    truth, results = three_errors(tmp_path, scale)
    suspects = boresight.check(truth, results=results).suspects
    assert first_three(suspects) == PLANTED
    scores = [one["score"] for one in suspects]
    assert scores == sorted(scores, reverse=True) and max(scores[3:], default=0) < scores[2] / 2
    assert (
        boresight.check(truth, results=boresight.Detections.read(results), threads=3).suspects
        == suspects
    )


def test_the_command_lists_exports_and_shows_them_and_changes_nothing(tmp_path):
    truth, results = three_errors(tmp_path / "set")
    before = {path: path.read_bytes() for path in (tmp_path / "set").rglob("*.*")}
    outputs = ["--suspects", tmp_path / "s.csv", "-o", tmp_path / "s.html"]
    suspects = cli_json("check", truth, "--results", results, *outputs)["suspects"]
    assert {path: path.read_bytes() for path in (tmp_path / "set").rglob("*.*")} == before
    wrong_class = next(one for one in suspects if one["kind"] == "class")
    assert (wrong_class["category"], wrong_class["found_category"]) == ("<b>dog", "=cat")
    assert wrong_class["annotation_id"] == 103 and "gt.json: annotation 4" in wrong_class["where"]
    assert "labelled <b>dog, found =cat" in str(boresight.check(truth, results=results))

    rows = pd.read_csv(tmp_path / "s.csv")
    assert rows[["x", "y", "w", "h"]].values.tolist() == [one["bbox"] for one in suspects]
    assert rows.found_category[rows.kind == "class"].iloc[0] == "'=cat"

    page = (tmp_path / "s.html").read_text()
    assert "<b>dog" not in page and "labelled &lt;b>dog" in page
    crops = re.findall(r'<figure><svg viewBox="([^"]*)".*?base64,([^"]*)"', page)
    for one, (view, jpeg) in zip(suspects[:3], crops[:3], strict=True):
        left, top, width, height = map(float, view.split())
        crop = Image.open(io.BytesIO(base64.b64decode(jpeg)))
        x, y, w, h = one["found_bbox"]
        centre = (x + w / 2 - left) / width * crop.width, (y + h / 2 - top) / height * crop.height
        assert crop.getpixel(centre)[one["found_category_id"] - 1] > 200


def test_a_crowd_or_a_class_that_lvis_did_not_check_is_no_missing_label(tmp_path):
    path, results = three_errors(tmp_path)
    original = json.loads(path.read_text())

    def has_missing(truth):
        path.write_text(json.dumps(truth))
        return any(
            s["image_id"] == 3 and s["category_id"] == 3
            for s in boresight.check(path, results=results).suspects
        )

    crowd = {
        "id": 1,
        "image_id": 3,
        "category_id": 3,
        "bbox": [200, 0, 99, 99],
        "area": 9,
        "iscrowd": 1,
    }
    assert not has_missing(original | {"annotations": [*original["annotations"], crowd]})
    for category in original["categories"]:
        category["frequency"] = "f"
    assert not has_missing(original)
    original["images"][3]["neg_category_ids"] = [3]
    assert has_missing(original)


def test_yolo_results_meet_their_own_split_beside_bad_labels(tmp_path):
    for split, count in (("train", 3), ("val", 2)):
        for folder in (f"images/{split}", f"labels/{split}", f"found-{split}"):
            (tmp_path / folder).mkdir(parents=True)
        for i in range(count):
            Image.new("RGB", (90, 90), (i, len(split), 0)).save(
                tmp_path / f"images/{split}/{split}{i}.png"
            )
            (tmp_path / f"labels/{split}/{split}{i}.txt").write_text(f"{int(i == 1)} .5 .5 .4 .4\n")
            (tmp_path / f"found-{split}/{split}{i}.txt").write_text("0 .5 .5 .4 .4 .9\n")
    with open(tmp_path / "labels/val/val0.txt", "a") as file:
        file.write("0 oops\n0 .1 .1 0 0\n")
    (data := tmp_path / "data.yaml").write_text(
        "train: images/train\nval: images/val\nnames: [a, b]"
    )
    for split in ("train", "val"):
        result = boresight.check(data, results=tmp_path / f"found-{split}")
        assert result.suspects[0]["where"].endswith(f"{split}1.txt: line 1")
        assert result.suspects[0]["bbox"] == pytest.approx([27, 27, 36, 36])
        assert f'the split "{split}"' in result.notes[-1] and result.problems[0]["count"] == 2


def test_results_that_are_misread_bring_a_warning_and_its_fix_works(tmp_path):
    truth, results = three_errors(tmp_path)
    records = json.loads(results.read_text())
    results.write_text(
        json.dumps([one | {"category_id": one["category_id"] - 1} for one in records])
    )
    warnings = " ".join(boresight.check(truth, results=results).warnings)
    assert 'result_classes="index"' in warnings and "mostly the model's mistakes" in warnings
    fixed = boresight.check(truth, results=results, result_classes="index")
    assert first_three(fixed.suspects) == PLANTED and not fixed.warnings


def test_bad_requests_are_refused(tmp_path):
    truth, results = three_errors(tmp_path)
    assert boresight.check(truth).suspects == []
    for flags, message in [
        (["--suspects", tmp_path / "a.csv"], "add --results"),
        (["--result-classes", "index"], "give --results too"),
        (["--results", tmp_path / "absent.json"], "absent.json"),
        (["--results", results, "--suspects", results], "would overwrite"),
    ]:
        assert message in cli("check", truth, *flags, status=2).stderr
    results.write_text(results.read_text().replace('"image_id": 11', '"image_id": 99'))
    with pytest.raises(boresight.InvalidInput, match="image_id 99 is not in"):
        boresight.check(truth, results=results)


def test_errors_planted_in_real_labels_are_found(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(ROOT)
    from benchmarks.planted_labels import object_ap, plant

    noisy, planted = plant(json.loads(shared("data/val2017-images/gt.json").read_text()), seed=0)
    (tmp_path / "gt.json").write_text(json.dumps(noisy))
    for model in ("dt.json", "dt-nanodet.json"):
        suspects = boresight.check(
            tmp_path / "gt.json", results=shared(f"data/val2017-images/{model}")
        ).suspects
        # `./run bench labels` gives us 0.25 to 0.30 over several seeds, and cleanlab under 0.04.
        assert object_ap(suspects, planted) > 0.2
