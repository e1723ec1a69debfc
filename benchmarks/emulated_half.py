"""FP16 on the CPU: round the weights and every activation of a graph's backbone, as an FP16 engine does."""

from dataclasses import replace

import numpy as np
import onnx
import onnxruntime
from onnx import TensorProto, helper, numpy_helper

from edge_ad_export.precision import backbone_nodes


def rounded(serialized, choose=backbone_nodes):
    """An FP32 graph that rounds what goes into and comes out of the nodes that `choose` names."""
    model = onnx.load_from_string(serialized)
    graph, chosen = model.graph, choose(model.graph)
    constants = {constant.name: constant for constant in graph.initializer}
    nodes = []

    def round_trip(source, target):
        nodes.append(helper.make_node("Cast", [source], [f"{target}/narrow"], to=TensorProto.FLOAT16))
        nodes.append(helper.make_node("Cast", [f"{target}/narrow"], [target], to=TensorProto.FLOAT))
        return target

    made = set()
    for node in graph.node:
        if node.name not in chosen:
            nodes.append(node)
            continue
        for position, source in enumerate(node.input):
            if source in constants:
                values = numpy_helper.to_array(constants[source])
                if values.dtype == np.float32:
                    values = values.astype(np.float16).astype(np.float32)
                constants[source].CopyFrom(numpy_helper.from_array(values, source))
            elif source not in made:
                node.input[position] = round_trip(source, f"{node.name}/rounded{position}")
        output, node.output[0] = node.output[0], f"{node.name}/exact"
        nodes.append(node)
        made.add(round_trip(node.output[0], output))
    graph.CopyFrom(helper.make_graph(nodes, graph.name, graph.input, graph.output, graph.initializer))
    return model.SerializeToString()


def halved(model):
    program = model.cascade.program
    program = replace(program, graphs={name: rounded(graph) for name, graph in program.graphs.items()})
    return replace(model, cascade=replace(model.cascade, program=program))


def literal_session(graph, threads=1):
    """ONNX Runtime's optimisers may take a cast there and back for nothing."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    return onnxruntime.InferenceSession(graph, options, providers=["CPUExecutionProvider"])
