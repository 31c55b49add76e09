"""Folds the slicing that YOLOX and YOLOv5 start with into their first convolution."""

import numpy as np
import onnx

from boresight._quantize.onnx_graph import Graph, groups, open_session

MOVES = ("Slice", "Concat", "SpaceToDepth", "Gather")


def fold_slicing(graph: Graph, input_shape: tuple[int, ...]) -> None:
    """If the model starts by stacking the four pixels of each 2x2 square, drop that step.

    A k x k convolution of the stack is a 2k x 2k one of the image, with twice the stride. The
    slices would cost as much in int8 as in float. `graph` is out of date afterwards.
    """
    source = graph.model.graph.input[0]
    moved, moves = {source.name}, []
    for node in graph.nodes:
        if node.op_type in MOVES and all(n in moved or n in graph.constants for n in node.input):
            moves.append(node)
            moved.update(node.output)
    readers = [node for name in moved for node in graph.readers[name] if node not in moves]
    if not moves or len(readers) != 1 or moved & graph.outputs:
        return
    conv = readers[0]
    settings = {a.name: onnx.helper.get_attribute_value(a) for a in conv.attribute}
    plain = settings.get("auto_pad", b"NOTSET") == b"NOTSET" and groups(conv) == 1
    if not (graph.is_editable_conv(conv) and plain and set(settings.get("dilations", [1])) == {1}):
        return

    # Numbered pixels show where each one goes. A float counts exactly up to 2 ** 24.
    *_, channels, height, width = input_shape
    if height % 2 or width % 2 or channels * height * width > 2**24:
        return
    image = np.arange(channels * height * width, dtype=np.float32).reshape(channels, height, width)
    stacked = onnx.helper.make_tensor_value_info(conv.input[0], onnx.TensorProto.FLOAT, None)
    constants = {n: graph.constants[n] for node in moves for n in node.input if n not in moved}
    probe = onnx.helper.make_model(
        onnx.helper.make_graph(moves, "probe", [source], [stacked], list(constants.values())),
        opset_imports=graph.model.opset_import,
        ir_version=graph.model.ir_version,
    )
    feed = {source.name: np.broadcast_to(image, input_shape).copy()}
    planes = open_session(probe.SerializeToString(), 1).run(None, feed)[0][0]

    old = graph.read(conv.input[1])
    new = np.zeros((len(old), channels, 2 * old.shape[2], 2 * old.shape[3]), np.float32)
    for index, plane in enumerate(planes):
        channel, y, x = np.unravel_index(int(plane[0, 0]), image.shape)
        if y > 1 or x > 1 or not np.array_equal(plane, image[channel, y::2, x::2]):
            return
        new[:, channel, y::2, x::2] += old[:, index]

    graph.write(conv.input[1], new)
    conv.input[0] = source.name
    del conv.attribute[:]
    for name, default in (("strides", [1, 1]), ("pads", [0, 0, 0, 0])):
        doubled = [2 * value for value in settings.get(name, default)]
        conv.attribute.append(onnx.helper.make_attribute(name, doubled))
    for node in moves:
        graph.model.graph.node.remove(node)
    for name, tensor in constants.items():
        if all(reader in moves for reader in graph.readers[name]):
            graph.model.graph.initializer.remove(tensor)
