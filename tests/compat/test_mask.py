"""boresight.compat.mask against pycocotools.mask."""

import numpy as np
import pytest
from pycocotools import mask as reference

from boresight import InvalidInput
from boresight.compat import MisleadingResultWarning, mask


def same(name, *arguments):
    expected, actual = (getattr(module, name)(*arguments) for module in (reference, mask))
    assert type(actual) is type(expected)
    np.testing.assert_equal(actual, expected)
    if isinstance(expected, np.ndarray):
        assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape)
        assert actual.flags.f_contiguous == expected.flags.f_contiguous
        assert actual.flags.writeable
    return actual


@pytest.mark.parametrize("seed", range(40))
def test_every_function_agrees_on_random_masks(seed):
    rng = np.random.default_rng(seed)
    height, width = rng.integers(1, 40, 2).tolist()
    pixels = np.asfortranarray(rng.random((height, width, 5)) < [0, 0.1, 0.5, 0.95, 1], np.uint8)
    rles = same("encode", pixels)
    same("encode", pixels[..., 2].astype(bool, order="F"))
    rings = [rng.uniform(-9, 49, rng.integers(6, 20)).round(seed % 3).tolist() for _ in range(4)]
    rles += same("frPyObjects", [*rings, [1, 1, 9, 9]], height, width)
    boxes = rng.integers(-4, 40, (6, 4)) / 2
    rles += same("frPyObjects", boxes, height, width)
    for name in ("decode", "area", "toBbox"):
        same(name, rles)
        same(name, rles[2] | {"counts": rles[2]["counts"].decode(), "size": (height, width)})
    for count in (0, 1, 2, 3):
        for intersect in (0, 1):
            same("merge", list(rng.choice(rles, count)), intersect)
    same("iou", rles[:7], rles, rng.integers(0, 2, len(rles)).tolist())
    boxes[rng.integers(6), rng.integers(4)] = np.nan
    same("iou", boxes[:4], boxes.tolist(), [0, 1, 0, 0, True, 0])


def test_uncompressed_empty_and_unlike_masks_agree():
    counts = {"size": [3, 4], "counts": [0, 2, 0, 3, 7]}
    small = same("frPyObjects", counts, 3, 4)
    same("frPyObjects", [counts, counts], 9, 9)
    large = same("encode", np.ones((5, 5), np.uint8, order="F"))
    assert same("iou", [small], [large, small], [0, 0]).tolist() == [[-1, 1]]
    same("merge", [small, large])
    same("iou", [], [small], [0])
    same("iou", np.ones((2, 4)), [], [])
    same("toBbox", [])
    same("area", same("encode", np.zeros((0, 4), np.uint8, order="F")))


def test_several_foreground_values_encode_as_in_the_reference_with_a_warning():
    with pytest.warns(MisleadingResultWarning, match="mask > 0"):
        same("encode", np.asfortranarray([[0, 1], [255, 1]], np.uint8))


def test_row_major_masks_and_long_lists_work():
    pixels = np.arange(12).reshape(3, 4) % 5 == 0
    assert mask.encode(pixels) == reference.encode(np.asfortranarray(pixels))
    assert mask.area([mask.encode(pixels)] * 300).tolist() == [3] * 300


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda: mask.encode(np.ones((2, 2))), "uint8 or bool"),
        (lambda: mask.decode({"size": [2, 2], "counts": "99"}), "add up to 18"),
        (lambda: mask.decode({"size": [2, 2], "counts": "b'\\n'"}), "not COCO's"),
        (lambda: mask.decode({"size": [1e6, 1e6], "counts": "0"}), "limit"),
        (lambda: mask.decode([{"size": [1, n], "counts": "1"} for n in (1, 2)]), "differs in size"),
        (lambda: mask.frPyObjects([[0, 0, 9, np.nan, 5, 5]], 9, 9), "finite"),
        (lambda: mask.iou([[0, 0, 1]], [[0, 0, 1, 1]], [0]), "N x 4"),
    ],
)
def test_bad_input_is_refused(call, words):
    with pytest.raises(InvalidInput, match=words):
        call()
