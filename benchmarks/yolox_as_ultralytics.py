"""YOLOX-nano's real weights in the layout and with the metadata of an Ultralytics export."""

from pathlib import Path
from typing import Any

import numpy as np

from benchmarks import harness

MODEL = harness.SHARED / "data/models/yolox_nano.onnx"
OWN_SIDE, SIDE, COEFFICIENTS = 416, 640, 32


def anchors(side: int) -> Any:
    """The column, the row and the stride of each."""
    rows = [(x, y, s) for s in (8, 16, 32) for y in range(side // s) for x in range(side // s)]
    return np.array(rows, np.float32)


def write(path: Path, names: list[str], masks: bool) -> Path:
    """It takes [1, 3, 640, 640] and gives 8,400 anchors, as a default export does.

    The graph shrinks its input for YOLOX, and the anchors beyond YOLOX's score zero. YOLOX has no
    masks, so the prototypes are random mixes of the picture's colours at a quarter of its size, and
    the coefficients random mixes of the classes' scores. Such masks follow the picture's edges.
    """
    import onnx
    from onnx import compose, helper, numpy_helper

    inner = compose.add_prefix(onnx.load(MODEL), "yolox/")
    graph, random, own = inner.graph, np.random.default_rng(0), anchors(OWN_SIDE)

    def node(kind: str, *inputs: Any, name: str = "", **attributes: Any) -> str:
        name = name or f"step{len(graph.node)}"
        for i, value in enumerate(inputs):
            if not isinstance(value, str):
                array = np.asarray(value)
                array = array.astype(np.float32) if array.dtype.kind == "f" else array
                graph.initializer.append(numpy_helper.from_array(array, f"{name}/{i}"))
        given = [v if isinstance(v, str) else f"{name}/{i}" for i, v in enumerate(inputs)]
        graph.node.append(helper.make_node(kind, given, [name], **attributes))
        return name

    body = list(graph.node)
    del graph.node[:]
    size = [1, 3, OWN_SIDE, OWN_SIDE]
    small = node("Resize", "images", np.zeros(0), np.zeros(0), size, mode="linear")
    node("Mul", node("Gather", small, [2, 1, 0], axis=1), 255.0, name="yolox/images")
    graph.node.extend(body)

    def columns(start: int, end: int) -> str:
        return node("Slice", "yolox/output", [start], [end], [2])

    strides = own[:, 2:] * SIDE / OWN_SIDE
    parts = [
        node("Mul", node("Add", columns(0, 2), own[:, :2]), strides),
        node("Mul", node("Exp", columns(2, 4)), strides),
        node("Mul", columns(4, 5), columns(5, 85)),
    ]
    shapes = {"output0": [1, 84 + masks * COEFFICIENTS, len(anchors(SIDE))]}
    if masks:
        parts.append(node("MatMul", columns(5, 85), random.normal(size=(80, COEFFICIENTS))))
        pooled = node("AveragePool", "images", kernel_shape=[4, 4], strides=[4, 4])
        weights = random.normal(size=(COEFFICIENTS, 3, 1, 1))
        node("Conv", node("Sub", pooled, 0.45), weights, name="output1")
        shapes["output1"] = [1, COEFFICIENTS, SIDE // 4, SIDE // 4]
    rows = node("Transpose", node("Concat", *parts, axis=2), perm=[0, 2, 1])
    node("Pad", rows, [0, 0, 0, 0, 0, len(anchors(SIDE)) - len(own)], name="output0")

    floats = onnx.TensorProto.FLOAT
    del graph.input[:], graph.output[:]
    graph.input.append(helper.make_tensor_value_info("images", floats, [1, 3, SIDE, SIDE]))
    graph.output.extend(helper.make_tensor_value_info(n, floats, s) for n, s in shapes.items())
    metadata = {"task": "segment" if masks else "detect", "names": dict(enumerate(names))}
    metadata |= {"imgsz": str([SIDE, SIDE]), "stride": "32", "batch": "1", "end2end": "False"}
    helper.set_model_props(inner, {key: str(value) for key, value in metadata.items()})
    onnx.save(inner, path)
    return path
