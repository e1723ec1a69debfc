"""From tensors to an ONNX file that ONNX Runtime 1.16 and TensorRT 8.5 can read, and back."""

from collections.abc import Iterable, Mapping

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from .tensor import Tensor, constant

IR_VERSIONS = {13: 7, 16: 8}  # by opset; only GridSample needs the later one


def ancestors(tensors: Iterable[Tensor]) -> list[Tensor]:
    """These and all that they are computed from, in an order in which they can be."""
    found, waiting = set(), list(tensors)
    while waiting:
        if (tensor := waiting.pop()) not in found:
            found.add(tensor)
            waiting += tensor.inputs
    return sorted(found, key=lambda tensor: tensor.serial)


def input_names(outputs: Iterable[Tensor]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(each.attributes["name"] for each in ancestors(outputs) if each.operator == "input"))


def serialize(name: str, outputs: Mapping[str, Tensor]) -> bytes:
    """The graph that gives these float32 outputs."""
    model = helper.make_model(helper.make_graph([], name, [], []), producer_name="edge-ad")
    graph = model.graph
    names: dict[Tensor, str] = {}
    leaves: dict[object, str] = {}  # Unrolled loops would repeat their constants.
    for tensor in ancestors(outputs.values()):
        if tensor.operator == "input":
            names[tensor] = given = tensor.attributes["name"]
            if given not in leaves:
                element = helper.np_dtype_to_tensor_dtype(np.dtype(tensor.attributes["dtype"]))
                graph.input.append(
                    helper.make_tensor_value_info(leaves.setdefault(given, given), element, tensor.shape)
                )
        elif tensor.operator == "constant":
            values = tensor.attributes["values"]
            if (key := (values.dtype, values.shape, values.tobytes())) not in leaves:
                leaves[key] = f"{name}/{len(leaves)}"
                graph.initializer.append(numpy_helper.from_array(values, leaves[key]))
            names[tensor] = leaves[key]
        else:
            names[tensor] = own = f"{name}/{tensor.operator}{len(graph.node)}"
            results = [own, f"{own}/indices"] if tensor.operator == "TopK" else [own]
            sources = [names[each] for each in tensor.inputs]
            graph.node.append(helper.make_node(tensor.operator, sources, results, name=own, **tensor.attributes))
    for output, tensor in outputs.items():
        graph.node.append(helper.make_node("Identity", [names[tensor]], [output]))
        graph.output.append(helper.make_tensor_value_info(output, TensorProto.FLOAT, tensor.shape))
    opset = 16 if any(tensor.operator == "GridSample" for tensor in names) else 13
    model.opset_import[0].version, model.ir_version = opset, IR_VERSIONS[opset]
    return bytes(model.SerializeToString())


def inline(serialized: bytes, inputs: Mapping[str, Tensor]) -> dict[str, Tensor]:
    """A stored graph's outputs, as computed from these tensors. Inputs may come in any shape of the right size."""
    graph = onnx.load_from_string(serialized).graph
    shapes = {
        each.name: [side.dim_value for side in each.type.tensor_type.shape.dim]
        for each in (*graph.input, *graph.output)
    }
    tensors = {each.name: inputs[each.name].reshape(*shapes[each.name]) for each in graph.input}
    for each in graph.initializer:
        values = numpy_helper.to_array(each)
        tensors[each.name] = constant(values, values.dtype)
    for node in graph.node:
        attributes = {each.name: helper.get_attribute_value(each) for each in node.attribute}
        sources = [tensors[name] for name in node.input]
        # Only the outputs are computed with again, so only they need a shape.
        tensors[node.output[0]] = Tensor(node.op_type, sources, shapes.get(node.output[0], ()), **attributes)
    return {each.name: tensors[each.name] for each in graph.output}
