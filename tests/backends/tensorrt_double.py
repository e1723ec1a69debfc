"""A strict stand-in for the `tensorrt` module. It runs the graphs in ONNX Runtime, in their turn on a CUDA stream.

It has only names that the real version has, which benchmarks/tensorrt_names.py checks, and it refuses what NVIDIA's
documents forbid. It works on a real driver as on the emulated one, and can be recorded into a CUDA graph.
"""

import ctypes
import enum
import pickle
from collections import defaultdict
from types import ModuleType

import numpy as np
import onnx
from cuda.bindings import driver

from emulated_half import literal_session, rounded

VERSIONS = ("8.6.1", "10.3.0", "11.4.0.106")
HostFunction = ctypes.CFUNCTYPE(None, ctypes.c_void_p)


def cuda(name, *arguments):
    status, *results = getattr(driver, name)(*arguments)
    assert not int(status), f"{name}: {status}"
    return results[0] if results else None


def make_tensorrt(version):
    """The module, and a record of what it built and ran. Set the record's `gain` to make it score wrongly."""
    major = int(version.partition(".")[0])
    record = {"built": [], "ran": [], "gain": 1.0, "misuses": []}
    networks = {8: {"EXPLICIT_BATCH": 0}, 10: {"EXPLICIT_BATCH": 0, "STRONGLY_TYPED": 1}, 11: {"STRONGLY_TYPED": 0}}
    NetworkDefinitionCreationFlag = enum.IntEnum("NetworkDefinitionCreationFlag", networks[major])
    BuilderFlag = enum.Enum("BuilderFlag", ["TF32"] + ["FP16", "OBEY_PRECISION_CONSTRAINTS"] * (major < 11))
    LayerType = enum.Enum("LayerType", ["CAST", "CONSTANT", "IDENTITY", "ELEMENTWISE"])

    class DataType(enum.Enum):
        FLOAT, HALF, INT32, UINT8, BOOL = "float32", "float16", "int32", "uint8", "bool"

        @property
        def itemsize(self):
            return np.dtype(self.value).itemsize

    class ILogger:
        class Severity(enum.IntEnum):
            INTERNAL_ERROR, ERROR, WARNING = range(3)

    def refuse(logger, cause):
        logger.log(ILogger.Severity.WARNING, "Something that does not matter")
        logger.log(ILogger.Severity.ERROR, cause)

    class Strict:
        """Like the real classes, these take no attribute that they do not have."""

        def __init__(self, **private):
            vars(self).update({f"_{name}": value for name, value in private.items()})

        def __setattr__(self, name, value):
            assert name[0] == "_" or hasattr(type(self), name), f"{type(self).__name__} has no {name}"
            super().__setattr__(name, value)

    class ITensor(Strict):
        dtype = property(lambda self: self._dtype)

    class ILayer(Strict):
        name, type = property(lambda self: self._name), property(lambda self: self._type)
        num_inputs = property(lambda self: len(self._inputs))

        def get_input(self, index):
            return ITensor(dtype=self._inputs[index])

        def get_output(self, index):
            return ITensor(dtype=[self._dtype][index])

        if major < 11:
            precision = None

            def set_output_type(self, index, dtype):
                assert (index, dtype) == (0, self._dtype) and self._type != LayerType.CONSTANT

    class INetworkDefinition(Strict):
        num_layers = property(lambda self: len(self._layers))

        def get_layer(self, index):
            return self._layers[index]

    class IBuilderConfig(Strict):
        max_aux_streams = -1

        def set_flag(self, flag):
            self._flags.add(BuilderFlag(flag).name)

        def clear_flag(self, flag):
            self._flags.discard(BuilderFlag(flag).name)

    class OnnxParser(Strict):
        num_errors = property(lambda self: len(self._errors))

        def __init__(self, network, logger):
            assert isinstance(network, INetworkDefinition) and isinstance(logger, ILogger)
            super().__init__(network=network, errors=[])

        def get_error(self, index):
            return self._errors[index]

        def parse(self, model):
            try:
                assert major > 8 or "EXPLICIT_BATCH" in self._network._flags, "implicit batch"
                graph = onnx.load_from_string(model).graph
            except Exception as error:
                self._errors.append(error)
                return False
            kinds = {"Cast": LayerType.CAST, "Identity": LayerType.IDENTITY}
            typed = onnx.shape_inference.infer_shapes(onnx.load_from_string(model)).graph.value_info
            named = {onnx.TensorProto.BOOL: DataType.BOOL, onnx.TensorProto.INT64: DataType.INT32}
            types = defaultdict(lambda: DataType.FLOAT)
            types |= {each.name: named.get(each.type.tensor_type.elem_type, DataType.FLOAT) for each in typed}
            self._network._graph = model
            self._network._layers = [
                *(
                    ILayer(name=each.name, type=LayerType.CONSTANT, dtype=DataType.FLOAT, inputs=[])
                    for each in graph.initializer
                ),
                ILayer(
                    name="(Unnamed Layer* 0) [Shuffle]",
                    type=LayerType.ELEMENTWISE,
                    dtype=DataType.INT32,
                    inputs=[DataType.INT32],
                ),
                *(
                    ILayer(
                        name=node.name,
                        type=kinds.get(node.op_type, LayerType.ELEMENTWISE),
                        dtype=types[node.output[0]],
                        inputs=[types[node.input[0]]],
                    )
                    for node in graph.node
                ),
            ]
            return True

    class Builder(Strict):
        def __init__(self, logger):
            assert isinstance(logger, ILogger) and int(cuda("cuCtxGetCurrent"))
            Strict.__init__(self, logger=logger)

        def create_network(self, flags=0):
            names = {flag.name for flag in NetworkDefinitionCreationFlag if flags >> flag & 1}
            assert flags.bit_count() == len(names)
            return INetworkDefinition(flags=names)

        def create_builder_config(self):
            return IBuilderConfig(flags={"TF32"})

        def build_serialized_network(self, network, config):
            graph, flags, halved = network._graph, config._flags, set()
            pinned = {layer.name for layer in network._layers if getattr(layer, "precision", None) == DataType.FLOAT}
            if "STRONGLY_TYPED" in network._flags and ("FP16" in flags or pinned):
                return refuse(self._logger, "a strongly typed network takes no precisions")
            if "FP16" in flags:  # The builder may then halve any layer that is not held.
                halved = {
                    layer.name
                    for layer in network._layers
                    if layer.type == LayerType.ELEMENTWISE and layer._inputs == [DataType.FLOAT]
                }
                halved -= pinned if "OBEY_PRECISION_CONSTRAINTS" in flags else set()
                graph = rounded(graph, lambda _: halved)
            typed = onnx.shape_inference.infer_shapes(onnx.load_from_string(network._graph)).graph
            halved |= {each.name for each in typed.value_info if each.type.tensor_type.elem_type == 10}
            operators = {node.op_type for node in typed.node if node.output[0] in halved} - {"Cast"}
            record["built"].append({"halved": operators, "tf32": "TF32" in flags, "streams": config.max_aux_streams})
            return memoryview(pickle.dumps((version, graph)))

    class Runtime(Strict):
        __init__ = Builder.__init__

        def deserialize_cuda_engine(self, serialized_engine):
            built_by, graph = pickle.loads(serialized_engine)
            if built_by != version:
                return refuse(self._logger, "the engine plan file is not compatible with this version")
            session = literal_session(graph)
            tensors = {tensor.name: tensor for tensor in (*session.get_inputs(), *session.get_outputs())}
            return ICudaEngine(session=session, tensors=tensors, logger=self._logger)

    class ICudaEngine(Strict):
        num_io_tensors = property(lambda self: len(self._tensors))

        def get_tensor_name(self, index):
            return sorted(self._tensors)[index]

        def get_tensor_shape(self, name):
            return tuple(self._tensors[name].shape)

        def get_tensor_dtype(self, name):
            return {"tensor(float)": DataType.FLOAT, "tensor(uint8)": DataType.UINT8}[self._tensors[name].type]

        def create_execution_context(self):
            return IExecutionContext(engine=self, addresses={}, staged={})

    class IExecutionContext(Strict):
        def set_tensor_address(self, name, memory):
            assert type(memory) is int and memory
            self._addresses[name] = memory
            return name in self._engine._tensors

        def execute_async_v3(self, stream_handle):
            assert type(stream_handle) is int and stream_handle
            engine, staged, session = self._engine, self._staged, self._engine._session
            if self._addresses.keys() != engine._tensors.keys():
                return bool(refuse(engine._logger, "a tensor has no address"))
            inputs, outputs = ([each.name for each in group] for group in (session.get_inputs(), session.get_outputs()))

            def run(_):
                record["ran"].append(session.get_modelmeta().graph_name)
                results = session.run(outputs, {name: staged[name] for name in inputs})
                for name, result in zip(outputs, results, strict=True):
                    staged[name][:] = result * (record["gain"] if name == "map2" else 1)

            if not staged:  # Like the real first run, this allocates, and so cannot be recorded.
                self._run = HostFunction(run)
                for name in engine._tensors:
                    shape, dtype = engine.get_tensor_shape(name), engine.get_tensor_dtype(name)
                    size = int(np.prod(shape)) * dtype.itemsize
                    memory = (ctypes.c_char * size).from_address(int(cuda("cuMemAllocHost", size)))
                    staged[name] = np.frombuffer(memory, dtype.value).reshape(shape)
            for name in inputs:
                array = staged[name]
                cuda("cuMemcpyDtoHAsync", array.ctypes.data, self._addresses[name], array.nbytes, stream_handle)
            # cuda-bindings would free its wrapper of the function after one call.
            assert not ctypes.CDLL("libcuda.so.1").cuLaunchHostFunc(ctypes.c_void_p(stream_handle), self._run, None)
            for name in outputs:
                array = staged[name]
                cuda("cuMemcpyHtoDAsync", self._addresses[name], array.ctypes.data, array.nbytes, stream_handle)
            return True

        def __del__(self):
            if not int(cuda("cuCtxGetCurrent")):
                record["misuses"].append("an execution context was freed outside its CUDA context")
                return
            for array in self._staged.values():
                cuda("cuMemFreeHost", array.ctypes.data)

    module = ModuleType("tensorrt")
    public = [NetworkDefinitionCreationFlag, BuilderFlag, LayerType, DataType, ILogger, *Strict.__subclasses__()]
    vars(module).update({kind.__name__: kind for kind in public}, __version__=version, float32=DataType.FLOAT)
    return module, record
