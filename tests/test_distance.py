import numpy as np
import pytest
import torch
from scipy import ndimage
from skimage.segmentation import find_boundaries

import boresight


def reference(mask, normalize=True, spacing=None):
    inside = ndimage.distance_transform_edt(mask, spacing)
    outside = ndimage.distance_transform_edt(~mask, spacing)
    result = outside / outside.max() - inside / inside.max() if normalize else outside - inside
    result[find_boundaries(mask, mode="inner")] = 0
    return result


@pytest.mark.parametrize(("axes", "longest"), [(2, 300), (3, 45)])
def test_random_masks_agree_with_scipy_and_scikit_image(axes, longest):
    random = np.random.default_rng(axes)
    for case in range(24):
        shape = random.integers(2, longest, axes)
        fields = [ndimage.gaussian_filter(random.normal(size=shape), blur) for blur in (0, 1, 4)]
        share = random.choice([0.001, 0.1, 0.5, 0.999])
        masks = np.stack([field > np.quantile(field, share) for field in fields])
        spacing = random.uniform(0.3, 5, axes) if case % 3 == 0 else None
        options = {"normalize": case % 2 == 0, "spacing": spacing}
        maps = boresight.signed_distance(masks, **options)
        assert maps.dtype == np.float32
        np.testing.assert_allclose(maps, [reference(m, **options) for m in masks], rtol=4e-7)
        assert not options["normalize"] or (maps.max(), maps.min() >= -1) == (1, True)


def test_long_distances_keep_a_floats_precision():
    mask = np.zeros((9000, 3), bool)
    mask[0, 0] = mask[100:2000:77, 1] = True
    for view in (mask, mask.T, ~mask, ~mask.T):
        maps = boresight.signed_distance(view[None], normalize=False)
        np.testing.assert_allclose(maps[0], reference(view, normalize=False), rtol=2e-7)
        volume = boresight.signed_distance(view[None, None], normalize=False)
        np.testing.assert_allclose(volume[0], maps, rtol=2e-7)


def test_each_mask_of_a_batch_stands_alone():
    masks = np.zeros((3, 4, 5), np.uint8)
    masks[1], masks[2, :3, :3] = 255, 7
    maps = boresight.signed_distance(masks)
    assert (maps[0] == 0).all() and (maps[1] == -1).all()
    np.testing.assert_allclose(maps[2], reference(masks[2] > 0), rtol=2e-7)
    assert boresight.signed_distance(masks[:0]).shape == (0, 4, 5)


@pytest.mark.parametrize("dtype", [torch.bool, torch.int64, torch.float32, torch.bfloat16])
def test_a_tensor_of_any_type_and_strides_gives_a_tensor(dtype):
    masks = np.random.default_rng(0).random((2, 9, 14)) > 0.3
    maps = boresight.signed_distance(torch.from_numpy(masks).to(dtype).transpose(1, 2)[:, ::2])
    expected = boresight.signed_distance(masks.transpose(0, 2, 1)[:, ::2].copy())
    assert torch.equal(maps, torch.from_numpy(expected))


@pytest.mark.parametrize(
    ("shape", "spacing", "message"),
    [
        ((), None, "0 axes"),
        ((4, 4), None, "add a batch axis"),
        ((1, 2, 4, 4, 4), None, "Fold the classes"),
        ((1, 4, 4), [1, 1, 1], "spacing has 3 values"),
        ((1, 4, 4), [1, 0], "spacing holds 0"),
        ((1, 4, 4), [1, np.nan], "spacing holds nan"),
    ],
)
def test_bad_arguments_are_named(shape, spacing, message):
    with pytest.raises(boresight.InvalidInput, match=message):
        boresight.signed_distance(np.ones(shape), spacing=spacing)
