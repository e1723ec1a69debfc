"""Build a TensorRT engine from one of our graphs, with any version from 8.6 to 11."""

from typing import Any

import onnx
from google.protobuf.message import DecodeError

from edge_ad_runtime.errors import BackendError
from edge_ad_runtime.gpu.tensorrt_api import checked, created, logger

from .precision import backbone_nodes, for_hosts


def build_engine(tensorrt: Any, graph: bytes, precision: str) -> bytes:
    builder = created(tensorrt.Builder, tensorrt)
    flags = tensorrt.NetworkDefinitionCreationFlag
    # From version 10 a network can keep the graph's own types, and in 11 it must. Version 9 is treated as 8.
    is_typed = hasattr(flags, "STRONGLY_TYPED") and not tensorrt.__version__.startswith("9.")
    network = builder.create_network(1 << int(flags.STRONGLY_TYPED if is_typed else flags.EXPLICIT_BATCH))
    parser = tensorrt.OnnxParser(checked(network, "make a network"), logger(tensorrt))
    try:
        source = for_hosts(graph, precision if is_typed else "fp32")
    except DecodeError as error:
        raise BackendError(f"cannot read the model's graph ({error})") from error
    if not parser.parse(source):
        causes = "; ".join(str(parser.get_error(index)) for index in range(parser.num_errors))
        raise BackendError(f"TensorRT cannot read the model's graph ({causes})")
    config = builder.create_builder_config()
    config.clear_flag(tensorrt.BuilderFlag.TF32)  # It would round the heads' products to 10 bits.
    config.max_aux_streams = 0
    if precision == "fp16" and not is_typed and (backbone := backbone_nodes(onnx.load_from_string(graph).graph)):
        config.set_flag(tensorrt.BuilderFlag.FP16)
        config.set_flag(tensorrt.BuilderFlag.OBEY_PRECISION_CONSTRAINTS)
        _hold_head_in_fp32(tensorrt, network, backbone)
    return bytes(checked(builder.build_serialized_network(network, config), f"build an {precision} engine"))


def _hold_head_in_fp32(tensorrt: Any, network: Any, backbone: set[str]) -> None:
    """The parser names a layer after its node. Constants and indices take no precision, and a comparison no type."""
    unheld = tensorrt.LayerType.CAST, tensorrt.LayerType.IDENTITY, tensorrt.LayerType.CONSTANT
    for layer in map(network.get_layer, range(network.num_layers)):
        if layer.type not in unheld and layer.name not in backbone and layer.num_inputs:
            if layer.get_input(0).dtype == tensorrt.float32:
                layer.precision = tensorrt.float32
            if layer.get_output(0).dtype == tensorrt.float32:
                layer.set_output_type(0, tensorrt.float32)
