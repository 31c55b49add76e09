"""A detector of infer.tiny's coloured cells, with each fault that ruins default quantization."""

import numpy as np
from infer import tiny
from PIL import Image

SETTINGS = {"preset": "yolox", "boxes": "decoded", "pad": 0, "min_score": 0.1}
FLAGS = [
    word for name, value in SETTINGS.items() for word in (f"--{name.replace('_', '-')}", value)
]
WIDTH = 96


def layers(size=64, loudness=5000):
    """Weights and biases by name. An image has 8 x 8 cells, whatever its size."""
    cell, random = size // 8, np.random.default_rng(0)
    colours = np.broadcast_to(np.eye(3)[::-1, :, None, None], (3, 3, cell, cell)) / cell**2 / 255
    # The stem's last channel is 300 times as wide as the three that matter.
    stem = np.concatenate([4 * colours, 1200 * colours.sum(0, keepdims=True)])
    mix = np.eye(WIDTH, 5) * [1, 1, 1, 0, 0]
    mix[3:] = random.normal(0, 0.3, (WIDTH - 3, 5)) * [1, 1, 1, 0, 0]
    wide = np.eye(WIDTH) + random.normal(0, 0.001, (WIDTH, WIDTH))
    pointwise = {
        "narrow": (np.eye(4) * [1, 1, 1, 1 / 300], np.zeros(4)),
        "loud": (np.eye(1, 4), [loudness]),  # It is joined to narrow's output, for mix to read.
        "mix": (mix, np.zeros(WIDTH)),
        "wide": (wide, np.zeros(WIDTH)),
        "boxes": (random.normal(0, 1e-4, (4, WIDTH)), [0.5, 0.5, 1, 1]),
        "scores": (3 * np.eye(4, WIDTH, -1) + 1e-4, [4, -6, -6, -6]),
    }
    found = {name: (w[:, :, None, None], b) for name, (w, b) in pointwise.items()}
    found = {"stem": (stem, np.zeros(4)), **found}
    return {name: (np.float32(w), np.float32(b)) for name, (w, b) in found.items()}


def grid():
    corners = np.zeros((1, 4, 8, 8), np.float32)
    corners[0, :2] = np.mgrid[:8, :8][::-1]
    return corners


def write_onnx(path, size=64, batch=1, named=True, loudness=5000):
    """Its one output joins boxes in pixels to scores."""
    import onnx
    from onnx import helper, numpy_helper

    constants = {"grid": grid(), "cell": np.float32(size // 8), "flat": np.int64([0, 8, -1])}
    for name, (weights, bias) in layers(size, loudness).items():
        constants |= {f"{name}.w": weights, f"{name}.b": bias}

    def node(kind, inputs, output, **settings):
        inputs = [inputs, f"{output}.w", f"{output}.b"] if kind == "Conv" else inputs.split()
        return helper.make_node(kind, inputs, [output], output if named else "", **settings)

    nodes = [
        node("Conv", "images", "stem", strides=[size // 8] * 2, kernel_shape=[size // 8] * 2),
        node("Sigmoid", "stem", "gate"),
        node("Mul", "stem gate", "silu"),
        node("Conv", "silu", "narrow"),
        node("Conv", "silu", "loud"),
        node("Concat", "narrow loud", "joined", axis=1),
        node("Conv", "joined", "mix"),
        node("LeakyRelu", "mix", "mixed", alpha=0.1),
        node("Conv", "mixed", "wide"),
        node("Relu", "wide", "features"),
        node("Conv", "features", "boxes"),
        node("Conv", "features", "scores"),
        node("Add", "boxes grid", "cells"),
        node("Mul", "cells cell", "pixels"),
        node("Sigmoid", "scores", "chances"),
        node("Concat", "pixels chances", "both", axis=1),
        node("Reshape", "both flat", "columns"),
        node("Transpose", "columns", "output", perm=[0, 2, 1]),
    ]
    floats = onnx.TensorProto.FLOAT
    graph = helper.make_graph(
        nodes,
        "traps",
        [helper.make_tensor_value_info("images", floats, [batch, 3, size, size])],
        [helper.make_tensor_value_info("output", floats, [batch, 64, 8])],
        [numpy_helper.from_array(np.asarray(value), name) for name, value in constants.items()],
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 11)], ir_version=6)
    onnx.save(model, path)
    return path


def write_data(folder):
    """The arguments that name the images to calibrate on, and others to score."""
    images, gt = tiny.write_dataset(folder)
    (folder / "calibrate").mkdir()
    for seed in range(100, 106):
        Image.fromarray(tiny.cell_picture(seed)[0]).save(folder / "calibrate" / f"{seed}.png")
    return {"calibrate": folder / "calibrate", "images": images, "gt": gt}
