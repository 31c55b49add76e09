import gzip

import nibabel
import numpy as np
import pytest
import surface_distance
from medpy.metric import binary
from segmentation.maps import SAMPLES, blob_pair, expected, read_nifti, save_nifti
from support import cli, cli_json, shared

import boresight

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning")
TOOLS = {"medpy": "medpy", "monai": "monai", "deepmind": "surface_distance"}


def score(truth, prediction, spacing=None, **settings):
    evaluator = boresight.Evaluator(protocol="surface", **settings)
    evaluator.add("case", prediction=prediction, truth=truth, spacing=spacing)
    return evaluator.compute()


def check(found, reference, convention, tolerance_index=0):
    """`reference` has each tool's results for one label of one case."""
    own = reference[TOOLS[convention]]
    wanted = {"Dice": own["dice"], "HD": own["hd"], "HD95": own["hd95"]}
    if convention == "deepmind":
        wanted["ASD"] = own["asd_prediction_to_truth"]
    else:
        wanted |= {"ASD": own["asd"], "ASSD": own["assd"]}
    if convention == "medpy":
        wanted["Jaccard"] = own["jaccard"]
    else:
        wanted["NSD"] = own["nsd"][tolerance_index]
    close = {"rel": 1e-6} if convention == "monai" else {"abs": 1e-12}
    assert {name: found[name] for name in wanted} == pytest.approx(wanted, **close)


@pytest.mark.parametrize("convention", TOOLS)
@pytest.mark.parametrize("is_shared", [True, False])
def test_each_label_of_a_volume_has_the_references_numbers(convention, is_shared):
    folder = shared("data/medical-ct") if is_shared else SAMPLES / "surface"
    wanted = expected(folder)
    for index, tolerance in enumerate(wanted["nsd_tolerances"]):
        files = folder / "truth.nii.gz", folder / "prediction.nii.gz"
        scores = boresight.evaluate(*files, convention=convention, tolerance=tolerance)
        assert list(scores.per_class) == list(wanted["labels"])
        for label, reference in wanted["labels"].items():
            if reference["voxels"]["prediction"]:
                check(scores.per_class[label], reference, convention, index)


@pytest.mark.parametrize("convention", TOOLS)
def test_hippocampus_with_either_spacing_and_in_its_special_cases(convention):
    folder = shared("data/medical-hippocampus")
    wanted = expected(folder)
    for name, labels in wanted["spacing_0.7_0.9_2.5"].items():
        files = folder / "truth" / name, folder / "prediction" / name
        arrays = [np.ascontiguousarray(read_nifti(file)[0]) for file in files]
        for scores, references in [
            (boresight.evaluate(*files, convention=convention), wanted["header_spacing"][name]),
            (boresight.evaluate(*files, convention=convention, spacing=[0.7, 0.9, 2.5]), labels),
            (score(*arrays, (0.7, 0.9, 2.5), convention=convention), labels),
        ]:
            for label, reference in references.items():
                check(scores.per_class[label], reference, convention)
    special = wanted["special"]
    truth, found = (
        read_nifti(folder / s / special["case"])[0] > 0 for s in ("truth", "prediction")
    )
    flat = score(truth[..., 13], found[..., 13], (0.7, 0.9), convention=convention)
    check(flat, special["slice_2d_spacing_0.7_0.9"], convention)
    full = score(truth, np.ones_like(truth), convention=convention)
    check(full, special["prediction_fills_volume"], convention)


def test_the_mean_is_over_cases_and_then_over_labels():
    folder = shared("data/medical-hippocampus")
    means = expected(folder)["medpy_mean_over_cases"]
    found = cli_json("eval", folder / "truth", folder / "prediction", "--protocol", "surface")
    for ours, theirs in ("Dice", "dice"), ("HD95", "hd95"), ("ASD", "asd"):
        by_label = [means[label][theirs] for label in "12"]
        assert [found["per_class"][label][ours] for label in "12"] == pytest.approx(by_label, 1e-12)
        assert found["metrics"][ours] == pytest.approx(np.mean(by_label), 1e-12)
    assert found["warnings"] == []


@pytest.mark.parametrize("seed", range(24))
def test_random_masks_score_as_in_medpy_and_surface_distance(seed):
    random = np.random.default_rng(seed)
    shape = random.integers(1, 40 if seed % 2 else 18, 2 if seed % 2 else 3)
    spacing = random.uniform(0.3, 3, len(shape))
    if seed % 3:
        truth, found = (labels == 1 for labels in blob_pair(seed, shape))
    else:  # Noise has all 256 kinds of block.
        truth, found = random.random((2, *shape)) < random.uniform(0.05, 0.7)
    truth.flat[0] = found.flat[-1] = True
    tools = {"Dice": binary.dc, "Jaccard": binary.jc}
    wanted = {name: tool(found, truth) for name, tool in tools.items()}
    tools = {"HD": binary.hd, "HD95": binary.hd95, "ASD": binary.asd, "ASSD": binary.assd}
    wanted |= {name: tool(found, truth, spacing) for name, tool in tools.items()}
    ours = score(truth, np.asfortranarray(found), spacing)
    assert {name: ours[name] for name in wanted} == pytest.approx(wanted, abs=1e-12)

    surfaces = surface_distance.compute_surface_distances(truth, found, spacing)
    sides = "gt_to_pred", "pred_to_gt"
    wanted = {
        "HD": surface_distance.compute_robust_hausdorff(surfaces, 100),
        "HD95": surface_distance.compute_robust_hausdorff(surfaces, 95),
        "ASD": surface_distance.compute_average_surface_distance(surfaces)[1],
        "ASSD": np.average(
            np.concatenate([surfaces[f"distances_{side}"] for side in sides]),
            weights=np.concatenate([surfaces["surfel_areas_gt"], surfaces["surfel_areas_pred"]]),
        ),
        "NSD": surface_distance.compute_surface_dice_at_tolerance(surfaces, 1.5),
    }
    ours = score(np.asfortranarray(truth), found, spacing, convention="deepmind", tolerance=1.5)
    assert {name: ours[name] for name in wanted} == pytest.approx(wanted, abs=1e-12)


@pytest.mark.parametrize("convention", TOOLS)
def test_an_empty_side_earns_the_diagonal_or_is_skipped_and_is_counted(convention):
    mask, empty = np.eye(3, 4, dtype=bool), np.zeros((3, 4), bool)
    scores = score(mask, empty, (2, 2), convention=convention)
    distances = dict.fromkeys(["HD", "HD95", "ASD", "ASSD"], 10)
    assert scores.metrics == {"Dice": 0, "Jaccard": 0, "NSD": 0} | distances
    assert "The prediction is empty in 1 of 1" in scores.warnings[0]
    assert score(mask, empty, convention=convention, empty="skip")["HD95"] is None
    scores = score(empty, mask, convention=convention)
    assert (scores["Dice"], scores["HD95"]) == (None if convention == "monai" else 0, 5)
    assert "The truth is empty in 1 of 1" in scores.warnings[0]
    assert set(score(empty, empty, convention=convention).metrics.values()) == {None}


def test_only_distances_are_better_when_lower():
    scores = score([[1]], [[1]])
    lower = [name for name in scores.metrics if not scores.higher_is_better(name)]
    assert lower == ["HD", "HD95", "ASD", "ASSD"]


def test_nifti_as_other_tools_write_it_gives_the_arrays_scores(tmp_path):
    truth, found = blob_pair(5, (9, 14, 11))
    affine = np.array([[0, -2, 0, 5], [0.5, 0, 0, 6], [0, 0, -3, 7], [0, 0, 0, 1]])
    wanted = score(truth, found, (0.5, 2, 3)).metrics
    save_nifti(tmp_path / "truth.nii.gz", truth, affine=affine)
    only_qform = nibabel.Nifti1Image(found, None)
    only_qform.set_qform(affine, 1)
    in_metres = nibabel.Nifti2Image(found, np.diag([1e-3, 1e-3, 1e-3, 1]) @ affine)
    in_metres.header.set_xyzt_units("meter")
    extended = nibabel.Nifti1Image(found[..., None].astype(np.float64), affine)
    extended.header.extensions.append(nibabel.nifti1.Nifti1Extension("comment", b"x" * 300_000))
    images = {
        "qform.nii": only_qform,
        "metres.nii.gz": in_metres,
        "extended.nii.gz": extended,
        "big.nii": nibabel.Nifti1Image(
            found, affine, nibabel.Nifti1Header(endianness=">"), dtype="i2"
        ),
        "scaled.nii": nibabel.Nifti1Image(found.astype(np.float32), affine, dtype="i2"),
    }
    for name, image in images.items():
        nibabel.save(image, tmp_path / name)
    np.save(tmp_path / "plain.npy", found)
    for name in [*images, "plain.npy"]:
        scores = boresight.evaluate(tmp_path / "truth.nii.gz", tmp_path / name)
        assert (scores.metrics, scores.warnings) == (pytest.approx(wanted, abs=1e-12), []), name
    evaluator = boresight.Evaluator(tmp_path / "truth.nii.gz")
    evaluator.add("truth", prediction=found)
    assert evaluator.compute().metrics == pytest.approx(wanted, abs=1e-12)


def test_volumes_that_disagree_or_are_damaged_are_errors_that_name_the_file(tmp_path):
    labels = blob_pair(6, (6, 7, 8))[0]
    truth = save_nifti(tmp_path / "truth.nii.gz", labels)
    whole = gzip.decompress(truth.read_bytes())
    huge = whole[:42] + np.full(3, 30000, np.int16).tobytes() + whole[48:]
    writers = {
        "its shape is 8 x 7 x 6.*transpose": lambda path: save_nifti(path, labels.T),
        "its spacing is 1 x 1 x 2": lambda path: save_nifti(path, labels, (1, 1, 2)),
        "its orientation is LPS.* is RAS": lambda path: save_nifti(path, labels, (-1, -1, 1)),
        "the label 3 is outside": lambda path: save_nifti(path, labels + 1),
        "the value 0.5 is not a label": lambda path: save_nifti(path, labels / 2),
        "it has 4 axes": lambda path: save_nifti(path, np.stack([labels, labels], -1)),
        "the file is cut short": lambda path: path.write_bytes(whole[:-1]),
        "the gzip data is cut short": lambda path: path.write_bytes(truth.read_bytes()[:-3]),
        "the gzip data is damaged": lambda path: path.write_bytes(
            truth.read_bytes()[:-8] + b"1" * 8
        ),
        "it has 27000000000000 pixels": lambda path: path.write_bytes(huge),
        "this is not a PNG, NIfTI or .npy": lambda path: path.write_text("some other file"),
    }
    for words, write in writers.items():
        write(tmp_path / "bad.nii.gz")
        with pytest.raises(boresight.InvalidInput, match=f"bad.nii.gz: {words}"):
            boresight.evaluate(truth, tmp_path / "bad.nii.gz", classes=3)
    for spacing in (1, 1), (1, 0, 1), (1, np.nan, 1):
        with pytest.raises(boresight.InvalidInput, match="a positive size for each of its 3 axes"):
            score(labels, labels, spacing)


def test_quirks_are_called_out(tmp_path):
    labels = blob_pair(7, (6, 7, 8))[0]
    shifted = np.eye(4) + 9 * np.eye(4, k=3)
    files = (
        save_nifti(tmp_path / "a.nii", labels),
        save_nifti(tmp_path / "b.nii", labels, affine=shifted),
    )
    assert "another origin" in cli("eval", *files).stderr
    np.save(file := tmp_path / "a.npy", labels)
    assert "in voxels" in boresight.evaluate(file, file, protocol="surface").warnings[0]
    assert "one slice thick" in score(labels[:1], labels[:1]).warnings[0]
