"""Photographs and ground truth in WIDER FACE's layout, and a model in ultraface's."""

import numpy as np
import onnx
import scipy.io
from PIL import Image

FACES = {
    "0--Parade/0_Parade_1": [[40, 40, 100, 120], [300, 200, 24, 24]],
    "0--Parade/0_Parade_2": [[200, 100, 60, 60]],
    "1--Dance/1_Dance_7": [[8, 8, 48, 64]],
}


def cell_array(items):
    array = np.empty((len(items), 1), object)
    for i, item in enumerate(items):
        array[i, 0] = item
    return array


def write_wider(folder):
    events = {}
    for place, faces in FACES.items():
        pixels = np.zeros((1100, 1400, 3), np.uint8)
        for x, y, w, h in faces:
            pixels[y : y + h, x : x + w, 0] = 255
        path = folder / "images" / f"{place}.jpg"
        path.parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(pixels).save(path, quality=95, subsampling=0)
        events.setdefault(path.parent.name, []).append((path.stem, faces))

    def nested(value):
        return cell_array([cell_array([value(*one) for one in event]) for event in events.values()])

    (folder / "gt").mkdir()
    lists = {"event_list": cell_array(list(events)), "file_list": nested(lambda name, _: name)}
    lists["face_bbx_list"] = nested(lambda _, faces: np.float64(faces))
    scipy.io.savemat(folder / "gt/wider_face_val.mat", lists)
    counted = nested(lambda _, faces: np.arange(1.0, len(faces) + 1)[:, None])
    for subset in ("easy", "medium", "hard"):
        scipy.io.savemat(folder / f"gt/wider_{subset}_val.mat", {"gt_list": counted})
    return folder


def write_ultraface(path):
    """It sees the same face in every picture."""
    scores = np.tile(np.float32([1, 0]), (1, 4420, 1))
    scores[0, -100] = 0.1, 0.9
    outputs = {"scores": scores, "boxes": np.zeros((1, 4420, 4), np.float32)}

    def declare(name, shape):
        return onnx.helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, shape)

    nodes = [
        onnx.helper.make_node("Constant", [], [name], value=onnx.numpy_helper.from_array(values))
        for name, values in outputs.items()
    ]
    declared = [declare(name, values.shape) for name, values in outputs.items()]
    graph = onnx.helper.make_graph(nodes, "faces", [declare("input", [1, 3, 240, 320])], declared)
    opsets = [onnx.helper.make_opsetid("", 13)]
    onnx.save(onnx.helper.make_model(graph, opset_imports=opsets, ir_version=8), path)
