"""A graph in the types that TensorRT and other hosts take: no 8-bit constants, and if asked, a backbone of FP16.

Inputs, outputs and the head stay FP32. The head subtracts two large and nearly equal sums of squares, which magnifies
their rounding.
"""

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper


def backbone_nodes(graph: onnx.GraphProto) -> set[str]:
    """The names of the nodes that may run in FP16: the convolutions, and the ReLU6 and shortcuts between them."""
    names, outputs = set(), set()
    for node in graph.node:
        if node.op_type == "Conv" or (node.op_type in ("Clip", "HardSigmoid", "Add") and node.input[0] in outputs):
            names.add(node.name)
            outputs.add(node.output[0])
    return names


def for_hosts(serialized: bytes, precision: str) -> bytes:
    model = onnx.load_from_string(serialized)
    for constant in model.graph.initializer:
        if constant.data_type == TensorProto.INT8:  # TensorRT would take it for a quantised network's.
            constant.CopyFrom(
                numpy_helper.from_array(numpy_helper.to_array(constant).astype(np.float16), constant.name)
            )
    if precision == "fp16":
        _halve_backbone(model.graph)
    return bytes(model.SerializeToString())


def _halve_backbone(graph: onnx.GraphProto) -> None:
    backbone = backbone_nodes(graph)
    constants = {constant.name: constant for constant in graph.initializer}
    nodes: list[onnx.NodeProto] = []
    halves: set[str] = set()
    casts: set[str] = set()
    for node in graph.node:
        is_half = node.name in backbone
        for position, source in enumerate(node.input):
            if is_half and source in constants:
                node.input[position] = half = f"{source}/half"  # Other nodes may share the constant.
                constants[half] = numpy_helper.from_array(numpy_helper.to_array(constants[source]).astype("f2"), half)
            elif is_half != (source in halves):
                node.input[position] = cast = f"{source}/{'half' if is_half else 'float'}"
                if cast not in casts:
                    element = TensorProto.FLOAT16 if is_half else TensorProto.FLOAT
                    nodes.append(helper.make_node("Cast", [source], [cast], name=cast, to=element))
                    casts.add(cast)
        nodes.append(node)
        halves.update(node.output if is_half else ())
    used = {source for node in nodes for source in node.input}
    kept = [constant for name, constant in constants.items() if name in used]
    graph.CopyFrom(helper.make_graph(nodes, graph.name, graph.input, graph.output, kept))
