import numpy as np
import pytest
from PIL import Image
from segmentation.maps import SAMPLES, blob_pair, expected, save_png
from support import cli, cli_json, shared

import boresight


def score(truth, prediction, **settings):
    evaluator = boresight.Evaluator(protocol="semantic", **settings)
    evaluator.add(1, prediction=prediction, truth=truth)
    return evaluator.compute()


@pytest.mark.parametrize("name", ["deeplab", "coco", None])
def test_the_numbers_are_mmsegmentations(name):
    folder = shared(f"data/semantic/{name}") if name else SAMPLES / "semantic"
    wanted = expected(folder)
    files = folder / "truth", folder / "prediction"
    found = cli_json("eval", *files, "--protocol", "semantic", "--classes", wanted["classes"])
    assert list(found["metrics"]) == ["mIoU", "mDice", "mAcc", "aAcc"]
    for metric, value in found["metrics"].items():
        assert value == pytest.approx(wanted["metrics"][metric], rel=1e-6)
    for label, row in wanted["per_class"].items():
        assert found["per_class"][label]["IoU"] == pytest.approx(row["IoU"], rel=1e-6)
        assert found["confusion"][int(label)][int(label)] == row["both"]
        assert sum(line[int(label)] for line in found["confusion"]) == row["predicted"]


@pytest.mark.parametrize("dtype", [np.uint8, np.int16, np.uint32, np.int64, np.float32, ">i4"])
def test_the_matrix_counts_every_pixel_in_any_type_and_layout(dtype):
    random = np.random.default_rng(1)
    layouts = [
        np.ascontiguousarray,
        np.asfortranarray,
        lambda a: np.repeat(a, 2, -1)[..., ::2],
        lambda a: a[::-1].copy()[::-1],
    ]
    for shape in (37, 131), (5, 9, 70), (1, 1), (40, 1):
        truth, prediction = random.integers(0, 7, (2, *shape)).astype(dtype)
        wanted = np.zeros((7, 7), np.int64)
        np.add.at(wanted, (truth.astype(int), prediction.astype(int)), 1)
        for first in layouts:
            for second in layouts:
                matrix = score(first(truth), second(prediction), classes=7).confusion
                np.testing.assert_array_equal(matrix, wanted, strict=True)


def test_counts_stay_exact_where_single_precision_rounds():
    side = np.broadcast_to(np.zeros(4097, np.uint8), (4097, 4097))
    assert score(side, side, classes=1).confusion.tolist() == [[4097**2]]


def test_an_ignored_truth_drops_the_pixel_and_an_ignored_prediction_is_only_a_miss():
    scores = score([[0, 0, 1, 1, 255]], [[0, 255, 1, 2, 0]], classes=4)
    assert [row["IoU"] for row in scores.per_class.values()] == [0.5, 0.5, 0, None]
    assert scores.metrics == {"mIoU": 1 / 3, "mDice": 4 / 9, "mAcc": 0.5, "aAcc": 0.5}
    assert "1 class is predicted but never true, such as 2" in scores.warnings[0]
    assert "1 labelled pixel is predicted as the ignored label" in scores.warnings[1]
    assert score([[1, -100]], [[1, 0]], classes=2, ignore_label=-100)["mIoU"] == 1
    assert score([[0, 1, 1]], [[0, 1, 0]], classes=2, category_ids=[1])["mIoU"] == 0.5


def test_ade20ks_zero_under_either_numbering():
    truth, prediction = np.array([[0, 1, 2, 2]]), np.array([[1, 0, 1, 0]])
    lowered = score(truth, prediction, classes=2, reduce_zero_label=True)
    assert lowered.confusion.tolist() == [[1, 0], [1, 1]]
    assert score(truth, prediction + 1, classes=3, ignore_label=0).metrics == lowered.metrics
    with pytest.raises(boresight.InvalidInput, match=r"label 2 is outside.*reduce_zero_label"):
        score(truth, prediction, classes=2)


def test_guessed_classes_and_masks_of_255_are_called_out():
    assert "taken to be 0 to 4" in score([[0, 4]], [[0, 4]]).warnings[0]
    mask = [[0, 255, 255]]
    assert "masks of 0 and 255" in score(mask, [[0, 0, 0]], classes=2).warnings[0]
    assert score(mask, [[0, 0, 255]], classes=256, ignore_label=-1)["mIoU"] == 0.5


def test_every_kind_of_file_gives_the_arrays_scores(tmp_path):
    truth, prediction = blob_pair(2, (41, 67), labels=4)
    save_png(tmp_path / "truth/a.png", truth)
    palette = Image.fromarray(prediction).convert("P")
    palette.putpalette([9, 8, 7, 200, 0, 0, 0, 200, 0, 0, 0, 200])  # Pillow packs it in 2 bits.
    writers = {
        "palette.png": palette.save,
        "wide.png": lambda path: save_png(path, prediction.astype(np.uint16)),
        "grey_as_colours.png": Image.fromarray(prediction).convert("RGBA").save,
        "rows.npy": lambda path: np.save(path, prediction.astype(">i8")),
        "columns.npy": lambda path: np.save(path, np.asfortranarray(prediction, np.float32)),
    }
    for name, write in writers.items():
        write(tmp_path / name)
        found = boresight.evaluate(
            tmp_path / "truth/a.png", tmp_path / name, protocol="semantic", classes=4
        )
        assert found.to_json() == score(truth, prediction, classes=4).to_json(), name
    wide = save_png(tmp_path / "wide.png", truth.astype(np.uint16) * 300)
    found = boresight.evaluate(wide, wide, protocol="semantic")
    assert list(found.per_class) == ["0", "300", "600", "900"]


def test_files_pair_across_folders_and_suffixes_as_in_cityscapes(tmp_path):
    truth, prediction = blob_pair(3, (20, 30))
    save_png(tmp_path / "gt/ulm/ulm_1_gtFine_labelTrainIds.png", truth)
    save_png(tmp_path / "gt/ulm/ulm_1_gtFine_labelIds.png", truth + 20)
    save_png(tmp_path / "dt/ulm_1_leftImg8bit.png", prediction)
    save_png(tmp_path / "dt/bonn_1_leftImg8bit.png", prediction)
    command = "eval", tmp_path / "gt", tmp_path / "dt", "--protocol", "semantic", "--classes", 3
    assert "no prediction for 2 images" in cli(*command, status=2).stderr
    suffixes = "--truth-suffix", "_gtFine_labelTrainIds", "--result-suffix", "_leftImg8bit"
    found = cli_json(*command, *suffixes)
    assert found["metrics"] == score(truth, prediction, classes=3).metrics
    assert "bonn_1" in found["warnings"][0]


@pytest.mark.parametrize(
    ("prediction", "words"),
    [
        (np.full((4, 6), 3, np.uint8), "the label 3 is outside the classes, 0 to 2"),
        (np.zeros((4, 5), np.uint8), "its shape is 4 x 5, but that of .*gt/a.png is 4 x 6"),
        (np.tile(np.uint8([1, 2, 3]), (4, 6, 1)), "it holds colours"),
    ],
)
def test_an_error_names_the_file_and_changes_nothing(tmp_path, prediction, words):
    for name in "gt/a", "gt/0", "dt/0":
        save_png(tmp_path / f"{name}.png", np.zeros((4, 6), np.uint8))
    save_png(tmp_path / "dt/a.png", prediction)
    evaluator = boresight.Evaluator(tmp_path / "gt", protocol="semantic", classes=3)
    before = evaluator.to_bytes()
    with pytest.raises(boresight.InvalidInput, match=f"dt/a.png: {words}"):
        evaluator.add_file(tmp_path / "dt")
    assert evaluator.to_bytes() == before
