"""`COCO.showAnns`, on matplotlib's current axes."""

from typing import Any

import numpy as np

_CROWD_COLOUR = (0.01, 0.65, 0.4)


def _draw_pose(axes: Any, keypoints: Any, skeleton: Any, colour: Any) -> None:
    points = np.reshape(keypoints, (-1, 3))
    for joints in skeleton:
        limb = points[np.subtract(joints, 1)]
        if (limb[:, 2] > 0).all():
            axes.plot(limb[:, 0], limb[:, 1], linewidth=3, color=colour)
    for visibility, rim in ((0, "black"), (1, colour)):
        x, y, _ = points[points[:, 2] > visibility].T
        axes.plot(x, y, "o", markersize=8, color=colour, markeredgecolor=rim, markeredgewidth=2)


def show(coco: Any, annotations: Any, draw_boxes: bool) -> None:
    from matplotlib import pyplot

    axes = pyplot.gca()
    axes.set_autoscale_on(False)
    colours = np.random.default_rng().uniform(0.4, 1, (len(annotations), 3)).tolist()
    for annotation, colour in zip(annotations, colours, strict=True):
        shape = annotation.get("segmentation", [])
        outlines = [] if isinstance(shape, dict) else list(shape)
        if isinstance(shape, dict):
            tint = _CROWD_COLOUR if annotation.get("iscrowd") else colour
            axes.imshow(coco.annToMask(annotation)[..., None] * np.array([*tint, 0.5]))
        if draw_boxes:
            x, y, w, h = annotation["bbox"]
            outlines.append([x, y, x + w, y, x + w, y + h, x, y + h])
        for ring in outlines:
            axes.fill(ring[0::2], ring[1::2], facecolor=(*colour, 0.4), edgecolor=colour, lw=2)
        if annotation.get("keypoints"):
            skeleton = coco.cats[annotation["category_id"]].get("skeleton", [])
            _draw_pose(axes, annotation["keypoints"], skeleton, colour)
