"""Pictures of slanted bars, and a backend in Ultralytics' layout that finds them without fail."""

import json

import numpy as np
from PIL import Image, ImageDraw

NAMES = {0: "red", 1: "green", 2: "blue"}
CATEGORY_IDS = {"blue": 3, "red": 5, "green": 9}  # Not in the model's order.
IOU_TYPES = {"segment": "segm", "pose": "keypoints", "obb": "obb"}
WIDTH, HEIGHT = 192, 128


def turned(x, y, width, height, angle):
    turn = np.array([[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]])
    return (np.array([[-1, -1], [1, -1], [1, 1], [-1, 1]]) * [width / 2, height / 2]) @ turn + [
        x,
        y,
    ]


def picture_of(bars):
    """Each bar is x, y, width, height, angle and class."""
    image = Image.new("RGB", (WIDTH, HEIGHT))
    for *bar, label in bars:
        colour = tuple(255 * (channel == label) for channel in range(3))
        ImageDraw.Draw(image).polygon(turned(*bar).ravel().tolist(), colour)
    return np.array(image)


def picture(seed):
    random = np.random.default_rng(seed)
    return picture_of(
        (
            *random.uniform([x - 6, y - 6, 22, 8, 0.2], [x + 6, y + 6, 28, 11, 1.3]),
            random.integers(3),
        )
        for x in (30, 92, 150)
        for y in (34, 92)
    )


def objects_in(planes):
    """From [3, height, width] booleans."""
    from scipy import ndimage

    for label, plane in enumerate(planes):
        parts, count = ndimage.label(plane, np.ones((3, 3)))
        for mask in (parts == number + 1 for number in range(count)):
            points = np.argwhere(mask)[:, ::-1] + 0.5
            (x1, y1), (x2, y2) = points.min(0) - 0.5, points.max(0) + 0.5
            spread, axes = np.linalg.eigh(np.cov(points.T, bias=True))
            sides = np.sqrt(12 * spread[::-1] + 1)
            yield {
                "label": label,
                "box": np.array([x1, y1, x2, y2]),
                "mask": mask,
                # The second is the mirror image of the first.
                "pose": np.array([[x1, y1, 1], [x2, y1, 1], [*points.mean(0), 1]]),
                "rotated": np.array([*points.mean(0), *sides, np.arctan2(*axes[::-1, 1])]),
            }


def truth_of(pixels):
    return list(objects_in(pixels.transpose(2, 0, 1) > 127))


class Bars:
    """It gives each object twice, so that NMS has work. Its prototypes are the input's channels."""

    def __init__(self, task, dtype="float32"):
        self.task, self.declared_inputs = task, [("images", dtype, (None, 3, None, None))]
        self.metadata = {"task": task, "names": NAMES, "imgsz": [HEIGHT, WIDTH], "end2end": False}
        self.metadata["kpt_shape"] = [3, 3]

    def run(self, batch):
        assert batch.dtype == self.declared_inputs[0][1]
        extra = {"detect": 0, "segment": 3, "pose": 9, "obb": 1}[self.task]
        output = np.zeros((len(batch), 7 + extra, 64), batch.dtype)
        for image, columns in zip(batch, output, strict=True):
            for i, one in enumerate(objects_in(image > 0.5)):
                low, high = one["box"].reshape(2, 2)
                box = one["rotated"][:4] if self.task == "obb" else [*(low + high) / 2, *high - low]
                classes = np.eye(3)[one["label"]]
                rest = {"segment": classes, "pose": one["pose"].ravel(), "obb": one["rotated"][4:]}
                for column, score in [(2 * i, 0.5), (2 * i + 1, 0.9 - i / 100)]:
                    columns[:, column] = [*box, *classes * score, *rest.get(self.task, ())]
        return [output, batch - 0.5] if self.task == "segment" else output


def write_dataset(folder, task, count=4):
    """folder/images and folder/gt.json. The second picture is empty."""
    from pycocotools import mask as rle

    (folder / "images").mkdir(parents=True)
    images, annotations = [], []
    for i in range(count):
        pixels = picture_of([]) if i == 1 else picture(i)
        Image.fromarray(pixels).save(folder / f"images/{i}.png")
        images.append({"id": i, "file_name": f"{i}.png", "width": WIDTH, "height": HEIGHT})
        for one in truth_of(pixels):
            low, high = one["box"].reshape(2, 2)
            runs = rle.encode(np.asfortranarray(one["mask"], np.uint8))
            shapes = {
                "segment": {"segmentation": runs | {"counts": runs["counts"].decode()}},
                "pose": {
                    "keypoints": (one["pose"] * [1, 1, 2]).ravel().tolist(),
                    "num_keypoints": 3,
                },
                "obb": {"poly": turned(*one["rotated"]).ravel().tolist()},
            }
            annotations.append(
                {"id": len(annotations) + 1, "image_id": i, "bbox": [*low, *high - low]}
                | {"category_id": CATEGORY_IDS[NAMES[one["label"]]], "area": int(one["mask"].sum())}
                | shapes.get(task, {})
            )
    categories = [{"id": number, "name": name} for name, number in CATEGORY_IDS.items()]
    truth = {"images": images, "annotations": annotations, "categories": categories}
    (folder / "gt.json").write_text(json.dumps(truth))
    return folder / "images", folder / "gt.json"
