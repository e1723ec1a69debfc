"""The four stages as one graph, for hosts that run one network on each frame."""

import numpy as np
import onnx

from edge_ad_runtime.locator import Match
from edge_ad_runtime.model_file import Cascade

from ..graph_builder import GraphBuilder

USUAL_POSE = Match(0, 0, 0)


def whole_graph(cascade: Cascade) -> bytes:
    """`frame` in, as the float planes that DeepStream feeds. `score` and `map` out, with 1 at the threshold."""
    preparation, last = cascade.preparation, len(cascade.graphs)
    stages = [onnx.load_from_string(graph).graph for graph in cascade.graphs]
    graph = GraphBuilder("whole")
    graph.input("frame", [1, 3, *preparation.tile_wh[::-1]])
    mask = preparation.view(np.zeros((*preparation.scaled_wh[::-1], 3), np.uint8), USUAL_POSE).mask
    constants = [constant for stage in stages for constant in stage.initializer]
    constants.append(onnx.numpy_helper.from_array(mask.astype(np.float32)[None, None], "mask"))
    nodes = [node for stage in stages for node in stage.node]
    cast = next(node for node in nodes if "tile" in node.input)
    cast.CopyFrom(onnx.helper.make_node("Transpose", ["frame"], cast.output, name=cast.name, perm=[0, 2, 3, 1]))
    graph.include(f"map{last}", nodes, constants)
    scores = graph.add("Mul", f"map{last}", np.array(1 / cascade.exits[-1].threshold, np.float32))
    graph.output("score", graph.add("ReduceMax", scores, axes=[2, 3], keepdims=0), [1, 1])
    graph.output("map", scores, [1, 1, *preparation.map_hw])
    return graph.serialize()
