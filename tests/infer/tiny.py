"""Models small enough to build in a test, whose right answers are known."""

import json

import numpy as np
from PIL import Image

STRIDES = (8, 16, 32)
CATEGORY_IDS = (3, 5, 9)


def cell_weights(stride):
    """A convolution that finds red, green and blue cells of 8 x 8, as the classes 0, 1 and 2."""
    weights = np.zeros((8, 3, stride, stride), np.float32)
    bias = np.float32([0.5, 0.5, 0, 0, -9, -6, -6, -6])
    if stride == 8:
        pure = (1.5 * np.eye(3) - 0.5)[::-1] / 64 / 255  # The input is BGR, and grey gives 0.
        weights[5:] = 12 * pure[:, :, None, None]
        bias[4] = 4
    return weights, bias


def write_onnx(path, size=64, batch=1, classes=3):
    """The cell detector, laid out as a raw YOLOX. A size or a batch of None is left free."""
    import onnx
    from onnx import helper, numpy_helper

    constants = {"flat": np.int64([0, 5 + classes, -1]), "parts": np.int64([4, 1 + classes])}
    nodes = []
    for s in STRIDES:
        constants[f"w{s}"], constants[f"b{s}"] = (a[: 5 + classes] for a in cell_weights(s))
        inputs = ["images", f"w{s}", f"b{s}"]
        nodes += [
            helper.make_node("Conv", inputs, [f"grid{s}"], kernel_shape=[s, s], strides=[s, s]),
            helper.make_node("Reshape", [f"grid{s}", "flat"], [f"level{s}"]),
        ]
    nodes += [
        helper.make_node("Concat", [f"level{s}" for s in STRIDES], ["all"], axis=2),
        helper.make_node("Split", ["all", "parts"], ["boxes", "logits"], axis=1),
        helper.make_node("Sigmoid", ["logits"], ["scores"]),
        helper.make_node("Concat", ["boxes", "scores"], ["columns"], axis=1),
        helper.make_node("Transpose", ["columns"], ["output"], perm=[0, 2, 1]),
    ]
    floats, batch = onnx.TensorProto.FLOAT, batch or "batch"
    graph = helper.make_graph(
        nodes,
        "cells",
        [helper.make_tensor_value_info("images", floats, [batch, 3, size or "h", size or "w"])],
        [helper.make_tensor_value_info("output", floats, [batch, "anchors", 5 + classes])],
        [numpy_helper.from_array(value, name) for name, value in constants.items()],
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 13)], ir_version=8)
    onnx.save(model, path)
    return path


def torch_module():
    """The same detector."""
    import torch

    class Cells(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.dropout = torch.nn.Dropout(0.9)  # It ruins the result outside eval mode.
            self.levels = torch.nn.ModuleList(torch.nn.Conv2d(3, 8, s, s) for s in STRIDES)
            for level, stride in zip(self.levels, STRIDES, strict=True):
                level.weight.data, level.bias.data = map(torch.from_numpy, cell_weights(stride))

        def forward(self, images):
            rows = torch.cat([level(self.dropout(images)).flatten(2) for level in self.levels], 2)
            return torch.cat([rows[:, :4], rows[:, 4:].sigmoid()], 1).transpose(1, 2)

    return Cells()


def cell_picture(seed, columns=8, rows=6, cell=8):
    """An image with a few coloured cells, and their rows of x1, y1, x2, y2, class."""
    random = np.random.default_rng(seed)
    pixels = np.zeros((rows * cell, columns * cell, 3), np.uint8)
    objects = []
    for place in random.choice(columns * rows, 4, replace=False).tolist():
        x, y, label = place % columns * cell, place // columns * cell, int(random.integers(3))
        pixels[y : y + cell, x : x + cell, label] = random.integers(200, 256)
        objects.append([x, y, x + cell, y + cell, label])
    return pixels, sorted(objects)


def write_dataset(folder, count=7):
    """Cell pictures in folder/images, every other one at twice the size, and folder/gt.json."""
    (folder / "images").mkdir(parents=True)
    images, annotations = [], []
    for i in range(1, count + 1):
        pixels, objects = cell_picture(i, cell=8 * (1 + i % 2))
        Image.fromarray(pixels).save(folder / "images" / f"{i:03}.png")
        height, width, _ = pixels.shape
        images.append({"id": 100 + i, "file_name": f"{i:03}.png", "width": width, "height": height})
        for x1, y1, x2, y2, label in objects:
            box = {"bbox": [x1, y1, x2 - x1, y2 - y1], "area": (x2 - x1) * (y2 - y1), "iscrowd": 0}
            ids = {"id": len(annotations) + 1, "image_id": 100 + i}
            annotations.append(ids | box | {"category_id": CATEGORY_IDS[label]})
    names = zip(CATEGORY_IDS, ("red", "green", "blue"), strict=True)
    categories = [{"id": number, "name": name} for number, name in names][::-1]
    truth = {"images": images, "annotations": annotations, "categories": categories}
    (folder / "gt.json").write_text(json.dumps(truth))
    return folder / "images", folder / "gt.json"


def rows_of(found):
    """Boxes as cell_picture gives them."""
    pairs = zip(found.boxes_xyxy.tolist(), found.labels.tolist(), strict=True)
    return sorted([*(round(value, 2) for value in box), label] for box, label in pairs)


class Rectangles:
    """A backend that finds every red, green or blue rectangle that it is shown, wherever it is."""

    SETTINGS = (("preset", "yolox"), ("boxes", "decoded"), ("channels", "rgb"), ("pad", 0))

    def __init__(self, size=None, classes=3):
        self.input_shape, self.classes = (None, 3, size, size), classes
        self.shapes = []

    def run(self, batch):
        from scipy import ndimage

        self.shapes.append(batch.shape)
        output = np.zeros((len(batch), 200, 5 + self.classes), np.float32)
        for image, rows in zip(batch, output, strict=True):
            found = [
                (label, where)
                for label in range(self.classes)
                for where in ndimage.find_objects(ndimage.label(image[label] > 127)[0])
            ]
            for row, (label, (y, x)) in zip(rows, found, strict=False):
                centre = (x.start + x.stop) / 2, (y.start + y.stop) / 2
                row[:5] = *centre, x.stop - x.start, y.stop - y.start, 0.9
                row[5 + label] = 1
        return output
