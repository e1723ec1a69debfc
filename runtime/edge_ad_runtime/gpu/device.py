"""A CUDA context, stream, memory and graphs, through NVIDIA's cuda-bindings."""

import ctypes
import math
import os
import weakref
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any

import numpy as np

from ..aliases import Array
from ..errors import BackendError, UnavailableError
from .discovery import Gpu, find_gpu
from .installing import install_bindings


class Device:
    """Works in the context that is current, so as to live beside PyCUDA, CuPy or torch, or else in the primary one.

    Calls other than `close` belong inside `with device.current()`. All work goes to one stream, in order.
    """

    def __init__(self) -> None:
        self.gpu = find_gpu()
        self._driver = driver = _import_driver(self.gpu)
        self._undo: list[Callable[[], object]] = []
        self._buffers: dict[object, tuple[int, int]] = {}
        self._context, primary_of = self._call("cuCtxGetCurrent"), None
        if not int(self._context):
            primary_of = self._call("cuDeviceGet", 0)
            self._context = self._call("cuDevicePrimaryCtxRetain", primary_of)
        held = os.getpid(), driver, self._context, primary_of, self._buffers, self._undo
        self.close = weakref.finalize(self, _release, *held)
        self.close.atexit = False  # By then the owner of a borrowed context may have destroyed it.
        with self.current():
            self.stream = self._call("cuStreamCreate", int(driver.CUstream_flags.CU_STREAM_NON_BLOCKING))
            self.on_close(driver.cuStreamDestroy, self.stream)

    @contextmanager
    def current(self) -> Iterator[None]:
        self._call("cuCtxPushCurrent", self._context)
        try:
            yield
        finally:
            self._driver.cuCtxPopCurrent()

    def on_close(self, undo: Callable[..., object], *arguments: Any) -> None:
        """These run in the context, the last one first."""
        self._undo.append(partial(undo, *arguments))

    def buffer(self, name: object, size: int) -> int:
        """The address of at least so many bytes. A name keeps its memory, and its content unless it must grow."""
        address, held = self._buffers.get(name, (0, 0))
        if not held or held < size:
            if held:
                self.wait()
                self._call("cuMemFree", self._buffers.pop(name)[0])
            size = max(size, held * 3 // 2, 16)
            address = int(self._call("cuMemAlloc", size))
            self._buffers[name] = address, size
        return address

    def pinned(self, shape: Sequence[int], dtype: Any) -> Array:
        """Host memory that the GPU copies to and from by itself. It is gone after `close`."""
        size = math.prod(shape) * np.dtype(dtype).itemsize
        address = int(self._call("cuMemAllocHost", size))
        self.on_close(self._driver.cuMemFreeHost, address)
        return np.frombuffer((ctypes.c_char * size).from_address(address), dtype).reshape(shape)

    def upload(self, name: object, array: Array) -> int:
        """A pinned array is read when the stream gets there. Of any other, the driver takes a copy at once."""
        array = np.ascontiguousarray(array)
        address = self.buffer(name, array.nbytes)
        if array.nbytes:
            self._call("cuMemcpyHtoDAsync", address, array.ctypes.data, array.nbytes, self.stream)
        return address

    def fetch(self, address: int, array: Array) -> None:
        """The array is filled by the next `wait`."""
        self._call("cuMemcpyDtoHAsync", array.ctypes.data, address, array.nbytes, self.stream)

    def clear(self, address: int, size: int, byte: int = 0) -> None:
        self._call("cuMemsetD8Async", address, byte, size, self.stream)

    def wait(self) -> None:
        self._call("cuStreamSynchronize", self.stream)

    def record(self, enqueue: Callable[[], object]) -> Any:
        """A CUDA graph of what `enqueue` puts on the stream. It must not wait or allocate, so run it once before."""
        # The default mode would also make other threads' allocations fail meanwhile.
        mode = self._driver.CUstreamCaptureMode.CU_STREAM_CAPTURE_MODE_THREAD_LOCAL
        self._call("cuStreamBeginCapture", self.stream, mode)
        try:
            enqueue()
        finally:
            status, graph = self._driver.cuStreamEndCapture(self.stream)  # Its error must not hide the first.
            if not int(status):
                self.on_close(self._driver.cuGraphDestroy, graph)
        if int(status):
            raise BackendError(f"cuStreamEndCapture failed with {status.name}")
        recorded = self._call("cuGraphInstantiate", graph, 0)
        self.on_close(self._driver.cuGraphExecDestroy, recorded)
        return recorded

    def replay(self, recorded: Any) -> None:
        self._call("cuGraphLaunch", recorded, self.stream)

    def _call(self, name: str, *arguments: Any) -> Any:
        status, *results = getattr(self._driver, name)(*arguments)
        if int(status):
            raise BackendError(f"{name} failed with {status.name}")
        return results[0] if results else None


def _import_driver(gpu: Gpu) -> Any:
    try:
        from cuda.bindings import driver
    except ImportError as error:
        raise UnavailableError(f"the GPU needs cuda-bindings; {install_bindings(gpu.cuda)}") from error
    if gpu.driver[0] < 12:
        raise BackendError("NVIDIA's driver is too old: cuda-bindings needs one of CUDA 12 or later")
    return driver


def _release(
    process: int,
    driver: Any,
    context: Any,
    primary_of: Any,
    buffers: dict[object, tuple[int, int]],
    undo: list[Callable[[], object]],
) -> None:
    """Errors are of no use here: a lost context has freed everything."""
    if process != os.getpid():  # CUDA does not survive a fork.
        return
    if not int(driver.cuCtxPushCurrent(context)[0]):
        for address, _ in buffers.values():
            driver.cuMemFree(address)
        while undo:
            undo.pop()()
        driver.cuCtxPopCurrent()
    if primary_of is not None:
        driver.cuDevicePrimaryCtxRelease(primary_of)
