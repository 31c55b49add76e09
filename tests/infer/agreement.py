"""Comparing our detections with another library's. Each side is a dict of arrays for an image."""

import numpy as np


def arrays_of(rows):
    columns = "boxes_xyxy", "scores", "category_ids", "keypoints", "rotated_boxes"
    arrays = {name: getattr(rows, name) for name in columns}
    arrays["masks"] = rows.mask_pixels() if rows.masks else None
    return {name: np.array(array) for name, array in arrays.items() if array is not None}


def found_by(detector, pictures):
    found = detector.detections(pictures)
    return [arrays_of(found[i]) for i in range(len(pictures))]


def assert_same(ours, theirs, pixels=0.02, score=1e-4, mask_share=0.001):
    """`mask_share` of an image's foreground may differ."""
    from scipy.optimize import linear_sum_assignment

    for a, b in zip(ours, theirs, strict=True):
        assert len(a["scores"]) == len(b["scores"]) > 1 and a.keys() == b.keys()
        keys = [np.c_[x["boxes_xyxy"], 100 * x["scores"], 1000 * x["category_ids"]] for x in (a, b)]
        order = linear_sum_assignment(np.abs(keys[0][:, None] - keys[1]).sum(2))[1]
        b = {name: array[order] for name, array in b.items()}
        assert a["category_ids"].tolist() == b["category_ids"].tolist()
        np.testing.assert_allclose(a["scores"], b["scores"], atol=score, rtol=0)
        for name in a.keys() & {"boxes_xyxy", "keypoints"}:
            np.testing.assert_allclose(a[name], b[name], atol=pixels, rtol=0)
        if "rotated_boxes" in a:  # Any corner may come first.
            gaps = a["rotated_boxes"][:, :, None] - b["rotated_boxes"][:, None]
            assert np.abs(gaps).max(3).min(1).max() < pixels
        if "masks" in a:
            assert b["masks"].sum() > 100
            assert (a["masks"] != b["masks"]).sum() <= mask_share * b["masks"].sum()
