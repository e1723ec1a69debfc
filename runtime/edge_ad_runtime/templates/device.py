"""A CUDA context, stream, module and memory, through NVIDIA's cuda-bindings."""

import ctypes
import os
import weakref
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np

from ..aliases import Array
from ..errors import BackendError
from .compiler import INSTALL, compiled_kernels


class NoGpuError(BackendError):
    """There is no GPU to try, as opposed to one that failed."""


class Device:
    """Works in the context that is current, so as to live beside PyCUDA, CuPy or torch, or else in the primary one.

    Calls other than `close` belong inside `with device.current()`. All work goes to one stream, in order.
    """

    def __init__(self) -> None:
        self._driver = driver = _start_driver()
        self._undo: list[tuple[Any, Any]] = []
        self._buffers: dict[object, tuple[int, int]] = {}
        self._functions: dict[str, Any] = {}
        self._context, primary_of = self._call("cuCtxGetCurrent"), None
        if not int(self._context):
            primary_of = self._call("cuDeviceGet", 0)
            self._context = self._call("cuDevicePrimaryCtxRetain", primary_of)
        held = os.getpid(), driver, self._context, primary_of, self._buffers, self._undo
        self.close = weakref.finalize(self, _release, *held)
        self.close.atexit = False  # By then the owner of a borrowed context may have destroyed it.
        with self.current():
            device, attributes = self._call("cuCtxGetDevice"), driver.CUdevice_attribute
            major = self._call("cuDeviceGetAttribute", attributes.CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, device)
            minor = self._call("cuDeviceGetAttribute", attributes.CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, device)
            image = compiled_kernels(10 * major + minor, self._call("cuDriverGetVersion") // 1000)
            self._module = self._call("cuModuleLoadData", image)
            self._undo.append((driver.cuModuleUnload, self._module))
            self._stream = self._call("cuStreamCreate", int(driver.CUstream_flags.CU_STREAM_NON_BLOCKING))
            self._undo.append((driver.cuStreamDestroy, self._stream))

    @contextmanager
    def current(self) -> Iterator[None]:
        self._call("cuCtxPushCurrent", self._context)
        try:
            yield
        finally:
            self._driver.cuCtxPopCurrent()

    def buffer(self, name: object, size: int) -> int:
        """The address of at least so many bytes. A name keeps its memory, and its content unless it must grow."""
        address, held = self._buffers.get(name, (0, 0))
        if not held or held < size:
            if held:
                self._call("cuStreamSynchronize", self._stream)
                self._call("cuMemFree", self._buffers.pop(name)[0])
            size = max(size, held * 3 // 2, 16)
            address = int(self._call("cuMemAlloc", size))
            self._buffers[name] = address, size
        return address

    def upload(self, name: object, array: Array) -> int:
        """The driver takes its own copy before this returns, since the array is not pinned."""
        array = np.ascontiguousarray(array)
        address = self.buffer(name, array.nbytes)
        if array.nbytes:
            self._call("cuMemcpyHtoDAsync", address, array.ctypes.data, array.nbytes, self._stream)
        return address

    def download(self, address: int, count: int, dtype: Any) -> Array:
        array = np.empty(count, dtype)
        if count:
            self._call("cuMemcpyDtoHAsync", array.ctypes.data, address, array.nbytes, self._stream)
            self._call("cuStreamSynchronize", self._stream)
        return array

    def clear(self, address: int, size: int) -> None:
        self._call("cuMemsetD8Async", address, 0, size, self._stream)

    def launch(self, kernel: str, grid: Sequence[int], block: Sequence[int], *arguments: Any) -> None:
        """`grid` and `block` are x and y; the arguments are ctypes values."""
        if kernel not in self._functions:
            self._functions[kernel] = self._call("cuModuleGetFunction", self._module, kernel.encode())
        pointers = (ctypes.c_void_p * len(arguments))(*map(ctypes.addressof, arguments))
        function, parameters = self._functions[kernel], ctypes.addressof(pointers)
        self._call("cuLaunchKernel", function, *grid, 1, *block, 1, 0, self._stream, parameters, 0)

    def _call(self, name: str, *arguments: Any) -> Any:
        status, *results = getattr(self._driver, name)(*arguments)
        if int(status):
            raise BackendError(f"{name} failed with {status.name}")
        return results[0] if results else None


def _start_driver() -> Any:
    try:
        from cuda.bindings import driver
    except ImportError as error:
        raise NoGpuError(f"the cuda backend needs cuda-bindings; {INSTALL}") from error
    try:
        (status,) = driver.cuInit(0)
    except (OSError, RuntimeError) as error:
        if "cuGetProcAddress" in str(error):
            raise BackendError("NVIDIA's driver is too old: the cuda backend needs one of CUDA 12 or later") from error
        raise NoGpuError("the cuda backend needs NVIDIA's driver, which is not installed") from error
    if status == driver.CUresult.CUDA_ERROR_NO_DEVICE:
        raise NoGpuError("the cuda backend found no GPU")
    if int(status):
        raise BackendError(f"cuInit failed with {status.name}")
    return driver


def _release(
    process: int,
    driver: Any,
    context: Any,
    primary_of: Any,
    buffers: dict[object, tuple[int, int]],
    undo: list[tuple[Any, Any]],
) -> None:
    """Errors are of no use here: a lost context has freed everything."""
    if process != os.getpid():  # CUDA does not survive a fork.
        return
    if not int(driver.cuCtxPushCurrent(context)[0]):
        for address, _ in buffers.values():
            driver.cuMemFree(address)
        for destroy, handle in reversed(undo):
            destroy(handle)
        driver.cuCtxPopCurrent()
    if primary_of is not None:
        driver.cuDevicePrimaryCtxRelease(primary_of)
