"""The references' quirks that are kept and warned about, their bugs that are not, and bad input."""

import io
import json
import shutil

import numpy as np
import pytest
import scipy.io
from protocols import rules
from support import FIXTURES, cli

import boresight

SAMPLES = FIXTURES / "protocols"
BOX, FAR = [0, 0, 9, 9], [50, 50, 59, 59]


@pytest.fixture
def put(tmp_path):
    def write(name, content):
        (path := tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        if name.endswith(".json"):
            content = json.dumps(content)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return write


def warns(scores, text):
    return any(text in warning for warning in scores.warnings)


def refuses(pattern, *files, **settings):
    with pytest.raises(boresight.InvalidInput, match=pattern):
        boresight.evaluate(*files, **settings)


def one_image(protocol, objects, boxes, scores, image="v,0904", **settings):
    truth = boresight.GroundTruth()
    truth.add(image, boxes_xyxy=objects, category_ids=[1] * len(objects))
    evaluator = boresight.Evaluator(truth, protocol=protocol, **settings)
    evaluator.add(image, boxes_xyxy=boxes, scores=scores, category_ids=[1] * len(boxes))
    return evaluator.compute()


@pytest.mark.parametrize("protocol", ["widerface", "ava-slowfast"])
def test_unsorted_rows_are_scored_as_given_with_a_warning(protocol):
    boxes = [BOX, [0, 0, 9, 8]]
    unsorted, ordered = (one_image(protocol, [BOX], boxes, s) for s in ([0.1, 0.9], [0.9, 0.1]))
    assert next(iter(unsorted.metrics.values())) == 0.5
    assert warns(unsorted, "not sorted")
    assert next(iter(ordered.metrics.values())) == 1
    assert not ordered.warnings


def test_slowfast_is_silent_where_the_order_changes_nothing():
    assert not one_image("ava-slowfast", [BOX], [FAR, BOX], [0.1, 0.9]).warnings


def test_activitynet_keeps_fifty_rows_of_a_frame():
    rows = [BOX], [FAR] * 50 + [BOX], np.linspace(1, 0.1, 51)
    capped = one_image("ava", *rows)
    assert capped["mAP"] == 0
    assert warns(capped, "cap of 50")
    assert one_image("ava-slowfast", *rows)["mAP"] == pytest.approx(1 / 51)


def test_ava_label_map_exclusions_and_unnamed_frames(put):
    truth = put("gt.csv", "v,902,0,0,.5,.5,1,7\nv,0902,0,0,.5,.5,2,7\nv,0903,0,0,.5,.5,1,7\n")
    found = put("dt.csv", "v,0904,0,0,.5,.5,1,0.9\nv,902.0,0,0,.5,.5,1,0.8\nv,902,0,0,.1,.1,2,0.7")
    labels = put("map.pbtxt", '# One.\r\nitem { id: 1 name: "a \\"b\\"" }')
    settings = {"label_map": labels, "exclude": put("out.csv", "v,903\n")}
    scores = boresight.evaluate(truth, found, protocol="ava", **settings)
    assert scores.per_class == {'a "b"': {"AP": 1}}
    scores = boresight.evaluate(truth, found, protocol="ava-slowfast", **settings)
    assert scores["mAP"] == 0.5
    assert warns(scores, "never names have 1 detection")


def test_ava_refusals_name_the_file_and_the_line(put):
    truth = SAMPLES / "ava/gt.csv"
    refuses("ava-slowfast", truth, truth)
    short = put("short.csv", "v,902,0,0,1,1,1,.5\n\nv,902,0,0,1\n")
    refuses("short.csv: line 3: the row has 5 fields", truth, short, protocol="ava")
    labels = put("map.pbtxt", 'item {\n  name: "a"\n}')
    refuses("map.pbtxt: line 3: .*no id", truth, truth, protocol="ava", label_map=labels)
    assert (
        "above 0"
        in cli("eval", truth, truth, "--protocol=ava", "--every-seconds=0", status=2).stderr
    )


def test_a_csv_from_a_spreadsheet_gives_the_same_score(put):
    truth, found = SAMPLES / "ava/gt.csv", SAMPLES / "ava/dt.csv"
    text = "video_id,timestamp,x1,y1,x2,y2,action_id,score\n" + found.read_text()
    saved = text.replace(",09", ",9").replace(",", ";").replace(".", ",").replace("\n", "\r\n")
    scores = boresight.evaluate(truth, put("saved.csv", saved.encode("utf-16")), protocol="ava")
    assert scores.metrics == boresight.evaluate(truth, found, protocol="ava").metrics


def test_widerface_with_equal_scores_is_not_zero():
    assert one_image("widerface", [BOX], [BOX, FAR], [0.5, 0.5])["hard"] == 0.5


def test_a_written_widerface_tree_scores_the_same(tmp_path):
    truth, folder = SAMPLES / "widerface/gt", tmp_path / "tree"
    found = boresight.Detections()
    for path in sorted((SAMPLES / "widerface/dt").glob("*/*.txt")):
        rows = np.loadtxt(path, skiprows=2)
        rows = rows[np.argsort(-rows[:, 4], kind="stable")]
        found.add(path.stem, boxes_xywh=rows[:, :4] + 1 / 3, scores=rows[:, 4])
    with pytest.raises(boresight.InvalidInput, match="event of image"):
        found.save_widerface(folder)
    found.save_widerface(folder, truth)
    assert boresight.evaluate(truth, folder).metrics == boresight.evaluate(truth, found).metrics
    assert (
        (folder / "1--Dance/1_Dance_7.txt").read_text().startswith("1--Dance/1_Dance_7.jpg\n10\n")
    )

    shutil.copy(folder / "0--Parade/0_Parade_1.txt", folder / "0--Parade/copy.txt")
    refuses("both name image", truth, folder)
    shutil.rmtree(folder / "0--Parade")
    assert warns(boresight.evaluate(truth, folder), "no file for 2 of")


def test_a_widerface_tree_stays_inside_its_folder(tmp_path):
    found = boresight.Detections()
    found.add("../escaped.jpg")
    with pytest.raises(boresight.InvalidInput, match="event of image"):
        found.save_widerface(tmp_path / "tree")
    assert not list(tmp_path.iterdir())


def test_damaged_mat_files_are_refused(put):
    whole, found = (SAMPLES / "tubes/finalAnnots.mat").read_bytes(), SAMPLES / "tubes/dt"
    for length in range(0, len(whole), 13):
        refuses("finalAnnots.mat: ", put("finalAnnots.mat", whole[:length]), found)
    refuses("7.3", put("finalAnnots.mat", b"MATLAB 7.3".ljust(200)), found)
    scipy.io.savemat(other := io.BytesIO(), {"boxes": 1})
    refuses(r"no variable annot, only \[boxes\]", put("finalAnnots.mat", other.getvalue()), found)


def tube(first, last, box=BOX, **more):
    return {"label": 1, "boxes": [[frame, *box] for frame in range(first, last + 1)]} | more


def test_videos_are_paired_by_name(put):
    videos = {"A/a": FAR, "A/b": BOX}
    truth = put("gt.json", {v: {"frames": 2, "tubes": [tube(1, 2, b)]} for v, b in videos.items()})
    put("dt/A/b/00001.txt", "1 0.9 0 0 9 9")
    folder = put("dt/A_c_00001.txt", "1 0.95 0 0 9 9").parent
    scores = boresight.evaluate(truth, folder)
    assert scores["mAP@0.75"] == pytest.approx(0.5, abs=1e-5)
    assert warns(scores, 'such as "A_a"')
    assert warns(scores, "videos of 1 detection are not")
    chosen = boresight.evaluate(truth, folder, videos=put("videos.txt", "A/b.avi\r\n"))
    assert chosen["mAP@0.75"] == pytest.approx(1, abs=2e-5)
    assert not chosen.warnings
    refuses("1 of its 1 video", truth, folder, videos=put("videos.txt", "A/z"))


def test_supplied_tubes_keep_their_extent(put):
    truth = put("gt.json", {"A/a": {"frames": 20, "tubes": [tube(3, 6)]}})
    found = put("dt.json", {"A/a": {"tubes": [tube(5, 6, score=0.9), tube(6, 6, score=0.1)]}})
    scores = boresight.evaluate(truth, found, iou_thresholds=[0.5, 0.51])
    assert scores.metrics == pytest.approx({"mAP@0.5": 1, "mAP@0.51": 0}, abs=2e-5)

    evaluator = boresight.Evaluator(truth, iou_thresholds=[0.5, 0.51])
    rows = {"boxes_xyxy": [BOX] * 3, "scores": [0.9, 0.9, 0.1], "category_ids": [1] * 3}
    frames = ["A_a_00005", "A/a/00006.jpg", "A_a_6"]
    with pytest.raises(boresight.InvalidInput, match="already has a box"):
        evaluator.add(frames, track_ids=[0, 0, 0], **rows)
    evaluator.add(frames, track_ids=[0, 0, 1], **rows)
    assert evaluator.compute().metrics == scores.metrics
    refuses("tube 1: there is no finite score", truth, truth)


def test_frame_files_name_the_line_they_refuse(put):
    folder = put("dt/Dive_v1_00002.txt", "1 0.5 0 0 9 9\n1 0 0 9 9\n").parent
    refuses("00002.txt: line 2: the row has 5", SAMPLES / "frames/gt", folder, protocol="frames")


def test_voc_needs_more_than_half_unless_asked():
    rows = [BOX], [[0, 0, 9, 4]], [1]
    assert one_image("voc", *rows)["mAP"] == 0
    assert one_image("voc", *rows, match_at_threshold=True)["mAP"] == 1


def test_voc_and_recall_take_yolo_and_coco_files(put):
    size = {"id": 7, "width": 100, "height": 100, "file_name": "a.jpg"}
    box = {"id": 1, "image_id": 7, "category_id": 3, "bbox": [10, 10, 20, 20], "area": 400}
    truth = put("gt.json", {"images": [size], "annotations": [box], "categories": [{"id": 3}]})
    yolo = put("yolo/a.txt", "0 0.7 0.7 0.2 0.2 0.9\n0 0.2 0.2 0.2 0.2 0.8").parent
    pixels = put("pixels/a.txt", "3 0.9 60 60 80 80\n3 0.8 10 10 30 30").parent
    for found in (yolo, pixels):
        assert boresight.evaluate(truth, found, protocol="voc")["mAP"] == 0.5
    scores = boresight.evaluate(truth, yolo, protocol="recall", max_dets=[2, 1])
    assert scores.metrics == {"AR1": 0, "AR2": 1}


@pytest.mark.parametrize("protocol", ["voc", "frames", "widerface"])
def test_fractions_get_a_warning_where_a_pixel_is_added(protocol):
    assert warns(one_image(protocol, [[0, 0, 0.1, 0.1]], [[0, 0, 0.2, 0.2]], [1]), "fractions")


def test_voc_refuses_an_image_outside_the_set(put):
    files = SAMPLES / "voc/gt", SAMPLES / "voc/dt"
    refuses(
        'dog.txt: line .*"2007_02"', *files, protocol="voc", image_set=put("set.txt", "2007_01")
    )
    refuses('set.txt: image "x"', *files, protocol="voc", image_set=put("set.txt", "x"))


def test_lvis_ignores_false_alarms_of_a_class_that_is_not_exhaustive():
    for partial, wanted in [([], 0.5), ([1], 1)]:
        truth = boresight.GroundTruth()
        truth.add(1, boxes_xyxy=[BOX], category_ids=[1], not_exhaustive_category_ids=partial)
        found = boresight.Detections()
        found.add(1, boxes_xyxy=[FAR, BOX], scores=[0.9, 0.8], category_ids=[1, 1])
        assert boresight.evaluate(truth, found, protocol="lvis")["AP"] == pytest.approx(wanted)


@pytest.mark.parametrize("batch", [1, 2, 5])
def test_pose_errors_cover_valid_samples_whatever_the_batches(batch):
    poses, found = np.random.default_rng(0).normal(0, 0.3, (2, 5, 24, 3))
    valid = np.array([0, 0, 1, 0, 1])
    poses[0] = np.nan
    truth = boresight.GroundTruth()
    truth.add_joints(np.arange(5), np.dstack([poses, np.ones((5, 24))]), valid=valid)
    evaluator = boresight.Evaluator(truth, protocol="pose3d")
    evaluator.add_joints([], np.zeros((0, 24, 3)))
    for start in range(0, 5, batch):
        evaluator.add_joints(np.arange(5)[start : start + batch], found[start : start + batch])
    scores = evaluator.compute()
    assert scores.metrics == pytest.approx(rules.pose_errors(poses[valid == 1], found[valid == 1]))
    assert not scores.higher_is_better("MPJPE")
    assert not scores.higher_is_better("PA-MPJPE")
    assert not scores.warnings


def test_a_collapsed_pose_has_a_finite_error():
    truth, found = boresight.GroundTruth(), boresight.Detections()
    truth.add_joints("a", [[1, 0, 0], [-1, 0, 0], [0, 1, 0], [0, -1, 0]])
    found.add_joints("a", np.ones((4, 3)))
    scores = boresight.evaluate(truth, found, protocol="pose3d", joint_unit="mm")
    assert scores.metrics == {"MPJPE": 1, "PA-MPJPE": 1}


def test_npy_files_of_any_layout_and_bad_ones(tmp_path):
    truth, path = SAMPLES / "pose3d/gt.npy", tmp_path / "dt.npy"
    poses = np.load(SAMPLES / "pose3d/dt.npy").astype(np.float16)
    for array in [poses, np.asfortranarray(poses.astype(">f8"))]:
        np.save(path, array)
        wanted = rules.pose_errors(np.load(truth), poses)
        assert boresight.evaluate(truth, path).metrics == pytest.approx(wanted)
    path.write_bytes(path.read_bytes()[:-8])
    refuses("cut short", truth, path)
    for pattern, array in {
        "3 poses, but 4": poses[:3],
        "same skeleton": poses[:, :9],
        r"shape \[4, \d+, 2\]": poses[..., :2],
        "finite": poses * np.nan,
        "type is": poses.astype(complex),
    }.items():
        np.save(path, array)
        refuses(f"dt.npy.*{pattern}", truth, path)
