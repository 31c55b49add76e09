"""Every kind of target stays on its painted object, whatever is drawn for the sample."""

import numpy as np
import pytest
from image_dataset import painted
from image_dataset.painted import PLAIN, extent, grown, inside, paint_of

import boresight

HEIGHT, WIDTH = 96, 128
MOVES = {
    "none": {"augment": False},
    "scale-shift-mirror": {"shift": 0.4},
    "mosaic": {"mosaic": 1.0},
    "all": {"mosaic": 0.5, "rotation": 180, "shift": 0.3},
    "stretched": {"mosaic": 0.5, "rotation": 30, "fit": "stretch"},
}


def samples(path, epochs=3, **options):
    options = PLAIN | {"size": (HEIGHT, WIDTH), "min_visible": 0} | options
    loader = boresight.Loader(boresight.ImageDataset(path, **options), 4, threads=1)
    for _ in range(epochs):
        for _, batch, targets in loader:
            yield from zip(batch, targets, strict=True)


def objects(path, **options):
    """Each target's place, with its paint. No paint may lack a target, nor a target its paint."""
    seen = 0
    for image, target in samples(path, **options):
        labels = target["labels"].tolist()
        for label in range(painted.IMAGES):
            paint = paint_of(image, label)
            if label not in labels:
                assert not paint.any() or grown(~paint, 1)[1:-1, 1:-1].all()
            elif labels.count(label) == 1:  # So small a dataset may repeat an image in a mosaic.
                box = target["boxes"][labels.index(label)] * [WIDTH, HEIGHT, WIDTH, HEIGHT]
                if min(box[2:] - box[:2]) > 6:
                    seen += 1
                    yield target, labels.index(label), box, paint
    assert seen > 20


@pytest.mark.parametrize("moves", MOVES)
@pytest.mark.parametrize("kind", ["bbox", "polygon", "rle"])
def test_boxes(tmp_path, kind, moves):
    errors = [
        box - extent(paint)
        for _, _, box, paint in objects(painted.write(tmp_path, kind), **MOVES[moves])
    ]
    # Paint stays inside. A sharp corner covers less than half of its last pixels.
    assert (np.array(errors) * [1, 1, -1, -1]).max() < 1.3
    assert np.median(np.abs(errors)) < 0.6 and np.percentile(np.abs(errors), 95) < 2.2
    assert np.abs(np.mean(errors, 0).reshape(2, 2).mean(0)).max() < 0.2  # No drift by half a pixel.


@pytest.mark.parametrize("moves", MOVES)
@pytest.mark.parametrize("kind", ["polygon", "rle"])
def test_masks(tmp_path, kind, moves):
    wrong = total = 0
    for target, i, _, paint in objects(
        painted.write(tmp_path, kind), shapes="segm", **MOVES[moves]
    ):
        mask = target["masks"][i].astype(bool)
        assert not (paint & ~grown(mask, 2)).any()
        wrong, total = wrong + (mask ^ paint).sum(), total + paint.sum()
    assert wrong < 0.025 * total


@pytest.mark.parametrize("moves", MOVES)
def test_rotated_boxes(tmp_path, moves):
    whole = 0
    for target, i, _, paint in objects(
        painted.write(tmp_path, "polygon"), shapes="obb", **MOVES[moves]
    ):
        corners = target["rotated_boxes"][i] * [WIDTH, HEIGHT]
        assert not (paint & ~inside(corners, WIDTH, HEIGHT, 1.5)).any()
        if moves != "stretched":  # There a cut one becomes a rectangle around a parallelogram.
            assert not (inside(corners, WIDTH, HEIGHT, -1.5) & ~paint).any()
        whole += ((corners > 0) & (corners < [WIDTH, HEIGHT])).all()
    assert whole > 5


@pytest.mark.parametrize("mirror", [0, 1])
@pytest.mark.parametrize("moves", ["scale-shift-mirror", "mosaic", "all"])
def test_keypoints_keep_their_side_of_the_body(tmp_path, moves, mirror):
    colours = np.array(list(painted.POINTS.values()))[[0, 2, 1] if mirror else [0, 1, 2]]
    counts = {0: 0, 2: 0}
    path = painted.write(tmp_path, "keypoints")
    for image, target in samples(path, shapes="keypoints", mirror=mirror, **MOVES[moves]):
        for pose in target["keypoints"]:
            for (x, y, visibility), colour in zip(pose, colours, strict=True):
                counts[visibility] += 1
                if visibility:
                    assert (image[:, int(y * HEIGHT), int(x * WIDTH)] == colour).all()
                else:
                    assert x == y == 0
    assert min(counts.values()) > 3


def test_mixup_blends_two_samples_and_has_the_objects_of_both(tmp_path):
    path, still = painted.write(tmp_path), {"scale": 0, "shift": 0}
    for (alone, own), (mixed, both) in zip(
        samples(path, 1, **still), samples(path, 1, mixup=1, **still), strict=True
    ):
        assert len(both["labels"]) == 2 and (both["boxes"][0] == own["boxes"][0]).all()
        x1, y1, x2, y2 = both["boxes"][1] * [WIDTH, HEIGHT, WIDTH, HEIGHT]
        at = np.s_[:, int(y1 + y2) // 2, int(x1 + x2) // 2]
        shares = np.linspace(0.39, 0.61, 100)[:, None]
        blends = shares * painted.COLOURS[both["labels"][1]] + (1 - shares) * alone[at]
        assert np.abs(blends - mixed[at]).max(1).min() < 2


def test_min_visible_drops_objects_by_their_share_in_view(tmp_path):
    path, moves = painted.write(tmp_path, "polygon"), {"scale": 0, "shift": 0.6}
    areas = {
        t["labels"][0]: paint_of(i, t["labels"][0]).sum()
        for i, t in samples(path, 1, augment=False)
    }
    outcomes = set()
    for (image, every), (_, kept) in zip(
        samples(path, **moves), samples(path, min_visible=0.5, **moves), strict=True
    ):
        for label in every["labels"]:
            if abs((share := paint_of(image, label).sum() / areas[label]) - 0.5) > 0.05:
                assert len(kept["labels"]) == (share > 0.5)
                outcomes.add(share > 0.5)
    assert len(outcomes) == 2


def test_a_concave_object_that_goes_round_the_corner_gets_the_box_of_what_is_in_view(tmp_path):
    import json

    from PIL import Image, ImageDraw

    ring = [4, 4, 124, 4, 124, 24, 24, 24, 24, 72, 124, 72, 124, 92, 4, 92]  # A C.
    picture = Image.new("RGB", (WIDTH, HEIGHT))
    ImageDraw.Draw(picture).polygon(ring, tuple(painted.COLOURS[0].tolist()))
    picture.save(tmp_path / "c.png")
    record = {"id": 1, "image_id": 1, "category_id": 1, "segmentation": [ring]}
    truth = {
        "images": [{"id": 1, "file_name": "c.png", "width": WIDTH, "height": HEIGHT}],
        "annotations": [record | {"bbox": [4, 4, 120, 88], "area": 5760}],
        "categories": [{"id": 1, "name": "c"}],
    }
    (tmp_path / "c.json").write_text(json.dumps(truth))
    for _, _, box, paint in objects(tmp_path / "c.json", epochs=40, scale=0, shift=0.5):
        assert abs(box[3] - box[1] - np.ptp(np.nonzero(paint)[0])) < 3


@pytest.mark.parametrize(
    ("option", "channel", "low", "high"),
    [
        ({"hue": 0.1}, 0, -0.1, 0.1),
        ({"saturation": 1.5}, 1, 1 / 1.5, 1.5),
        ({"exposure": 1.5}, 2, 1 / 1.5, 1.5),
    ],
)
def test_each_colour_option_changes_its_own_channel_and_not_the_padding(
    tmp_path, option, channel, low, high
):
    import colorsys

    from PIL import Image

    path = painted.write(tmp_path)
    for file in tmp_path.glob("*.png"):
        Image.new("RGB", Image.open(file).size, (70, 140, 110)).save(file)
    images = [image for image, _ in samples(path, pad=114, shift=0, **option)]
    assert set(
        np.concatenate([image[:, 0, 0] for image in images if np.ptp(image[:, 0, 0]) == 0])
    ) == {114}
    found = np.array([colorsys.rgb_to_hsv(*image[:, 48, 64] / 255) for image in images])
    changes = found / (before := colorsys.rgb_to_hsv(70 / 255, 140 / 255, 110 / 255))
    changes[:, 0] = found[:, 0] - before[0]
    assert np.abs(np.delete(changes - [0, 1, 1], channel, 1)).max() < 0.025
    assert low - 0.02 < changes[:, channel].min() < low + 0.2 * (high - low)
    assert high - 0.2 * (high - low) < changes[:, channel].max() < high + 0.02
