"""HOTA, CLEAR and IDF1: against TrackEval, and by every route."""

import json
import shutil
import tarfile

import numpy as np
import pytest
from protocols.tracking import BENCHMARKS, TrackEval, as_arrays, random_sequences, write_sequences
from support import FIXTURES, cli, cli_json, shared

import boresight

MOT = FIXTURES / "protocols" / "mot"
FILES = MOT / "gt", MOT / "tracks"
BOX = [10, 10, 20, 40]


def assert_close(metrics, wanted):
    names = [name for name in metrics if name in wanted]
    assert len(names) >= 42
    assert {name: metrics[name] for name in names} == pytest.approx(
        {name: wanted[name] for name in names}, rel=0, abs=1e-12
    )


def walker(folder, ids, length=None):
    """One person who stands still. `ids` is the tracker's id in each frame, or None."""
    objects = [[frame + 1, 1, *BOX, 1, 1, 1] for frame in range(len(ids))]
    tracks = [[frame + 1, one, *BOX, 1] for frame, one in enumerate(ids) if one is not None]
    return write_sequences(folder, {"walk": (length or len(ids), objects, tracks)})


@pytest.mark.parametrize(
    ("data", "case", "settings"),
    [
        ("mot17", "mot17", {}),
        ("mot17", "no_preprocessing", {"no_preprocessing": True}),
        ("mot15-tud", "mot15", {}),
    ],
)
def test_real_sequences_get_the_official_numbers(data, case, settings, tmp_path):
    folder = shared(f"data/{data}")
    expected = json.loads((folder / "expected.json").read_text())[case]["results"]
    if data == "mot17":
        with tarfile.open(folder / "sequences.tar.xz") as archive:
            archive.extractall(folder := tmp_path, filter="data")
    scores = boresight.evaluate(folder / "gt", folder / "tracks", **settings)
    assert (scores.protocol, scores.warnings) == ("mot" if data == "mot17" else "mot15", [])
    for name, wanted in expected.items():
        assert_close(scores.metrics if name == "combined" else scores.per_video[name], wanted)


@pytest.mark.parametrize("protocol", BENCHMARKS)
def test_the_command_scores_the_stored_fixture(protocol):
    printed = cli_json("eval", *FILES, "--protocol", protocol)
    assert_close(printed["metrics"], json.loads((MOT / "expected.json").read_text())[protocol])
    assert list(printed["per_video"]) == ["a-1", "b_2"]


def test_a_stored_state_opens_and_merges():
    whole = boresight.evaluate(*FILES)
    evaluator = boresight.Evaluator(FILES[0])
    evaluator.merge((MOT / "v1.state").read_bytes())
    assert evaluator.compute().metrics == whole.metrics


def test_random_sequences_score_as_in_trackeval(tmp_path):
    for seed in range(36):
        files = write_sequences(folder := tmp_path / str(seed), random_sequences(seed))
        protocol, threshold = list(BENCHMARKS)[seed % 3], [0.5, 0.5, 0.25, 0.6][seed % 4]
        raw = seed % 10 == 0
        oracle = TrackEval(threshold)
        results = oracle.sequences(folder, protocol, preprocess=not raw)
        scores = boresight.evaluate(
            *files, protocol=protocol, iou_threshold=threshold, no_preprocessing=raw
        )
        assert_close(scores.metrics, oracle.metrics(oracle.combine(results)))
        for name, result in results.items():
            assert_close(scores.per_video[name], oracle.metrics(result))


def test_each_class_scores_as_if_it_were_alone(tmp_path):
    oracle = TrackEval()
    for seed in range(6):
        sequences = random_sequences(seed, classes=(0, 2, 2, 40))
        files = write_sequences(tmp_path / str(seed), sequences, track_classes=True)
        scores = boresight.evaluate(*files, protocol="mot", all_classes=True)
        results = {}
        for kind in scores.per_class:
            alone = {
                name: (length, *([row for row in rows if row[7] == int(kind)] for rows in sides))
                for name, (length, *sides) in sequences.items()
            }
            write_sequences(folder := tmp_path / f"{seed}-{kind}", alone)
            results[kind] = oracle.combine(oracle.sequences(folder, "mot15"))
        wanted = {kind: oracle.metrics(result) for kind, result in results.items()}
        wanted["all"] = oracle.metrics(oracle.combine(results, "combine_classes_det_averaged"))
        for kind, metrics in (scores.per_class | {"all": scores.metrics}).items():
            # TrackEval counts a frame once for each class, or not at all if a side is empty.
            per_frame = {"FP_per_frame": wanted[kind]["CLR_FP"] / metrics["Frames"]}
            if metrics["GT_Dets"] > 0:
                assert_close(metrics, wanted[kind] | per_frame | {"Frames": metrics["Frames"]})
        present = [wanted[kind]["HOTA"] for kind in results if wanted[kind]["GT_Dets"] > 0]
        assert scores["mHOTA"] == pytest.approx(np.mean(present), abs=1e-12)
        chosen = boresight.evaluate(*files, protocol="mot", category_ids=[0])
        assert chosen.per_class == {"0": scores.per_class["0"]}


@pytest.mark.parametrize("several", [False, True])
def test_frames_from_arrays_on_any_rank_give_the_files_bits(several, tmp_path):
    settings = {"protocol": "mot", "all_classes": several}
    for seed in range(10):
        sequences, random = random_sequences(seed), np.random.default_rng(seed)
        files = write_sequences(tmp_path / str(seed), sequences, several)
        scores = boresight.evaluate(*files, threads=1 + seed % 3, **settings)
        truth, found = as_arrays(sequences, several)
        ranks = [boresight.Evaluator(truth, **settings) for _ in range(3)]
        for frame in random.permutation(list(found)).tolist():
            for rank in random.integers(3, size=2):
                ranks[rank].add(frame, **found[frame])
        merged = boresight.Evaluator.from_bytes(ranks[0].to_bytes())
        for rank in ranks[1:]:
            merged.merge(rank.to_bytes())
        again = merged.compute()
        assert (again.metrics, again.per_video) == (scores.metrics, scores.per_video)


def test_shards_of_the_command_merge_to_the_whole(tmp_path):
    states = [tmp_path / f"{index}.state" for index in range(2)]
    for index, state in enumerate(states):
        cli("eval", *FILES, "--shard", f"{index}/2", "--save-state", state)
    assert cli_json("merge", *states)["metrics"] == boresight.evaluate(*FILES).metrics


def test_a_switch_halves_the_association(tmp_path):
    scores = boresight.evaluate(*walker(tmp_path, [5, 5, 6, 6]))
    wanted = {"DetA": 1, "AssA": 0.5, "IDF1": 0.5, "MOTA": 0.75, "IDSW": 1}
    assert ({name: scores[name] for name in wanted}, scores.warnings) == (wanted, [])
    assert "COMBINED" in str(scores)


def test_a_frame_without_tracks_breaks_nothing_and_says_so(tmp_path):
    scores = boresight.evaluate(*walker(tmp_path, [5, None, 5]))
    assert (scores["Frag"], scores["CLR_FN"]) == (0, 1)
    assert "Frag does not count 1 break" in scores.warnings[0]


def test_a_negative_id_is_a_track_of_its_own(tmp_path):
    scores = boresight.evaluate(*walker(tmp_path, [0, 0, -1, -1]))  # TrackEval takes both as one.
    assert (scores["IDSW"], scores["IDF1"]) == (1, 0.5)
    assert "walk.txt: line 3: the id is -1" in scores.warnings[0]


def test_sequences_with_an_empty_side_keep_their_frames(tmp_path):
    objects, tracks = [[1, 1, *BOX, 1, 1, 1]], [[1, 1, *BOX, 1]]
    files = write_sequences(tmp_path, {"none": (4, [], tracks), "unseen": (6, objects, [])})
    scores = boresight.evaluate(*files)
    assert (scores["FP_per_frame"], scores["MOTA"]) == (0.1, -1)
    assert [one["MOTA"] for one in scores.per_video.values()] == [None, 0]


def test_other_layouts_give_the_same_scores(tmp_path):
    whole = boresight.evaluate(*FILES)
    shutil.copytree(FILES[1], tmp_path / "tracker" / "data")
    assert boresight.evaluate(FILES[0], tmp_path / "tracker").metrics == whole.metrics
    shutil.copy(FILES[1] / "a-1.txt", renamed := tmp_path / "output.txt")
    (seqmap := tmp_path / "seqmap.txt").write_text("name\na-1\n")
    for scores in (
        boresight.evaluate(FILES[0] / "a-1", renamed),
        boresight.evaluate(FILES[0] / "a-1/gt/gt.txt", renamed),
        boresight.evaluate(*FILES, videos=seqmap),
    ):
        assert scores.metrics == whole.per_video["a-1"]
    (tmp_path / "tracker/data/b_2.txt").rename(tmp_path / "tracker/data/c.txt")
    said = " ".join(boresight.evaluate(FILES[0], tmp_path / "tracker").warnings)
    assert '"b_2", which count as missed' in said
    assert '"c.txt", which went unscored' in said


@pytest.mark.parametrize(
    ("path", "text", "message"),
    [
        ("tracks/walk.txt", "0,1,1,1,5,5,1", "line 1: the frame is 0"),
        ("tracks/walk.txt", "\n3,1,1,1,5,5,1", "line 2: the frame is 3, but .* has 2 frames"),
        ("tracks/walk.txt", "1,1,1,1,5,5,1\n1,1,2,2,5,5,1", "line 2: its track already has a box"),
        ("tracks/walk.txt", "1,1,1,1,5,5,1\n2,1,1,1,5,5", "line 2: the row has 6 fields"),
        ("tracks/walk.txt", "1,1,1,1,5,5,1,3", "line 1: its class is 3.*all_classes"),
        ("tracks/walk.txt", "1,1.5,1,1,5,5,1", "line 1: the id is 1.5"),
        ("tracks/walk.txt", "".join(f"1,{n},1,1,5,5,1\n" for n in range(5001)), "limit is 5000"),
        ("gt/walk/gt/gt.txt", "1,1,1,1,5,5,1,-1,-1,-1", "line 1: its class is -1.*mot15"),
        ("gt/walk/gt/gt.txt", "1,1,1,1,5,5,1,1\n1,1,1,1,5,5,1,1", "line 2: its track already"),
        ("gt/walk/seqinfo.ini", "[Sequence]\nname=walk", "there is no seqLength"),
        ("gt/walk/seqinfo.ini", "[Sequence]\nseqLength=1e9", "line 2: seqLength is"),
    ],
    ids=lambda value: value[:30],
)
def test_a_bad_file_is_named(tmp_path, path, text, message):
    files = walker(tmp_path, [1, 1])
    (tmp_path / path).write_text(text)
    with pytest.raises(boresight.InvalidInput, match=f"{path}: .*{message}"):
        boresight.evaluate(*files, protocol="mot")


def test_arrays_without_track_ids_are_refused(tmp_path):
    evaluator = boresight.Evaluator(walker(tmp_path, [1])[0])
    with pytest.raises(boresight.InvalidInput, match="there is no track id"):
        evaluator.add("walk_1", boxes_xywh=[BOX], scores=[1])


def test_the_files_are_readable_and_score_the_same_once_read_or_saved(tmp_path):
    truth, found = (
        boresight.GroundTruth.read(FILES[0]),
        boresight.Detections.read(FILES[1], protocol="mot"),
    )
    rows = np.loadtxt(FILES[0] / "a-1/gt/gt.txt", delimiter=",")
    first = rows[rows[:, 0] == 3]
    assert truth["a-1_00003"].track_ids.tolist() == first[:, 1].tolist()
    assert set(truth.categories) > {1}
    assert {(one["video"], one["frame"]) for one in truth.images} > {("a-1", 3), ("b_2", 1)}
    whole = boresight.evaluate(*FILES).metrics
    evaluator = boresight.Evaluator(truth, protocol="mot")
    evaluator.add(found)
    assert evaluator.compute(missing="empty").metrics == whole
    truth.save(tmp_path / "gt.json")
    found.save(tmp_path / "dt.json")
    evaluator = boresight.Evaluator(
        boresight.GroundTruth.read(tmp_path / "gt.json"), protocol="mot"
    )
    evaluator.add(boresight.Detections.read(tmp_path / "dt.json"))
    assert evaluator.compute(missing="empty").metrics == whole


def test_images_with_any_ids_are_frames_if_they_say_so():
    truth = boresight.GroundTruth()
    person = {"boxes_xywh": [BOX], "category_ids": [1], "track_ids": [0]}
    for image, frame in [(70, 3), (71, 1), (72, 2)]:
        truth.add(image, video="walk", frame=frame, **person)
    evaluator = boresight.Evaluator(truth, protocol="mot")
    for image, track in [(70, 5), (71, 5), (72, 6)]:
        evaluator.add(image, boxes_xywh=[BOX], scores=[1], track_ids=[track])
    assert evaluator.compute().per_video["walk"]["IDSW"] == 2  # In order of id it would be 1.
    truth.add(73, video="walk", frame=2)
    with pytest.raises(boresight.InvalidInput, match="72 and 73 are both frame 2"):
        boresight.Evaluator(truth, protocol="mot")


def test_fewer_switches_are_better_in_a_comparison_and_a_report(tmp_path):
    def tracked(name, ids):
        objects = [[frame, 1, *BOX, 1, 1, 1] for frame in (1, 2, 3)]
        tracks = [[frame + 1, one, *BOX, 1] for frame, one in enumerate(ids)]
        return write_sequences(tmp_path / name, {f"s{n}": (3, objects, tracks) for n in range(30)})

    (truth, shaky), (_, steady) = tracked("a", [1, 2, 1]), tracked("b", [1, 1, 1])
    result = cli_json("compare", truth, shaky, steady, "--resamples", 40)
    assert (result["bootstrap"]["unit"], result["bootstrap"]["units"]) == ("video", 30)
    assert (result["verdicts"]["IDSW"], result["verdicts"]["HOTA"]) == ("better", "better")
    report = boresight.report(*FILES)
    by_hota = sorted(report.scores.per_video, key=lambda one: report.scores.per_video[one]["HOTA"])
    assert [one["id"] for one in report.worst_images] == by_hota
    assert (report.best_f1, report.errors) == (None, None)


@pytest.mark.heavy
def test_a_training_run_keeps_the_epoch_with_the_fewest_switches(tmp_path):
    import torch
    from boresight.torch import Evaluation

    evaluator = boresight.Evaluator(walker(tmp_path, [1, 1, 1])[0])
    ids = []

    def predict(_, batch):
        found = {"boxes_xywh": [BOX], "scores": [1], "track_ids": [ids[int(batch)]]}
        return [{"image_id": f"walk_{int(batch) + 1}", **found}]

    evaluation = Evaluation(list(torch.arange(3)[:, None]), predict, evaluator)
    with boresight.Run(tmp_path / "run", epochs=3, best="IDSW", console=False) as run:
        for ids[:] in ([1, 2, 1], [1, 1, 1], [1, 1, 2]):
            run.begin_epoch(1)
            run.step({"loss": 1.0}, 1)
            run.end_epoch()
            run.report(evaluation(torch.nn.Linear(1, 1)))
        assert (run.progress.best.value, run.progress.best.step) == (0, 2)
