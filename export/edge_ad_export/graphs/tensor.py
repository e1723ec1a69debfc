"""Tensors that read like NumPy's arrays, and record ONNX operations in place of computing.

Only operators that TensorRT 8.5 has are used. Reductions keep their axis, since it is weak on tensors of no dimension.
"""

import math
from collections.abc import Sequence
from itertools import count, pairwise
from typing import Any, TypeAlias

import numpy as np
from onnx import TensorProto

from edge_ad_runtime.aliases import Array

Shape: TypeAlias = tuple[int, ...]
Operand: TypeAlias = "Tensor | Array | Sequence[float] | float"

_serials = count()


class Tensor:
    """The output of one node. The operators "input" and "constant" are leaves."""

    __array_ufunc__ = None  # so that an array on the left leaves the operation to us

    def __init__(self, operator: str, inputs: Sequence[Operand], shape: Sequence[int], /, **attributes: Any) -> None:
        self.operator, self.attributes = operator, attributes
        self.inputs = tuple(map(as_tensor, inputs))
        self.shape: Shape = tuple(map(int, shape))
        self.serial = next(_serials)  # Inputs come before their uses.

    def __bool__(self) -> bool:
        raise TypeError("a graph cannot branch: use `where`")

    def __add__(self, other: Operand) -> "Tensor":
        return elementwise("Add", self, other)

    def __radd__(self, other: Operand) -> "Tensor":
        return elementwise("Add", other, self)

    def __sub__(self, other: Operand) -> "Tensor":
        return elementwise("Sub", self, other)

    def __rsub__(self, other: Operand) -> "Tensor":
        return elementwise("Sub", other, self)

    def __mul__(self, other: Operand) -> "Tensor":
        return elementwise("Mul", self, other)

    def __rmul__(self, other: Operand) -> "Tensor":
        return elementwise("Mul", other, self)

    def __truediv__(self, other: Operand) -> "Tensor":
        return elementwise("Div", self, other)

    def __matmul__(self, other: Operand) -> "Tensor":
        right = as_tensor(other)
        batch = np.broadcast_shapes(self.shape[:-2], right.shape[:-2])
        return Tensor("MatMul", (self, right), (*batch, self.shape[-2], right.shape[-1]))

    def __rmatmul__(self, other: Operand) -> "Tensor":
        return as_tensor(other) @ self

    def __neg__(self) -> "Tensor":
        return elementwise("Neg", self)

    def __abs__(self) -> "Tensor":
        return elementwise("Abs", self)

    def __gt__(self, other: Operand) -> "Tensor":
        return elementwise("Greater", self, other)

    def __ge__(self, other: Operand) -> "Tensor":
        return elementwise("GreaterOrEqual", self, other)

    def __lt__(self, other: Operand) -> "Tensor":
        return elementwise("Less", self, other)

    def __le__(self, other: Operand) -> "Tensor":
        return elementwise("LessOrEqual", self, other)

    def __and__(self, other: "Tensor") -> "Tensor":
        return elementwise("And", self, other)

    def __or__(self, other: "Tensor") -> "Tensor":
        return elementwise("Or", self, other)

    def __invert__(self) -> "Tensor":
        return elementwise("Not", self)

    def along(self, axis: int, start: int, stop: int, step: int = 1) -> "Tensor":
        axis %= len(self.shape)
        shape = (*self.shape[:axis], len(range(start, stop, step)), *self.shape[axis + 1 :])
        return Tensor("Slice", (self, *(integers([each]) for each in (start, stop, axis, step))), shape)

    def split(self, *sizes: int, axis: int = -1) -> list["Tensor"]:
        """Into parts of these sizes, or else of 1."""
        edges = np.cumsum([0, *(sizes or [1] * self.shape[axis])]).tolist()
        return [self.along(axis, start, stop) for start, stop in pairwise(edges)]

    def take(self, indices: "Tensor | Array", axis: int = 0) -> "Tensor":
        indices = indices.cast(TensorProto.INT32) if isinstance(indices, Tensor) else constant(indices, np.int32)
        return Tensor("Gather", (self, indices), self.shape[:axis] + indices.shape + self.shape[axis + 1 :], axis=axis)

    def reshape(self, *shape: int) -> "Tensor":
        shape = tuple(side if side >= 0 else math.prod(self.shape) // -math.prod(shape) for side in shape)
        source = self.inputs[0] if self.operator == "Reshape" else self
        return source if shape == source.shape else Tensor("Reshape", (source, integers(shape)), shape)

    def transpose(self, *order: int) -> "Tensor":
        return Tensor("Transpose", [self], [self.shape[axis] for axis in order], perm=order)

    def cast(self, element: int = TensorProto.FLOAT) -> "Tensor":
        return Tensor("Cast", [self], self.shape, to=element)

    def clip(self, least: float, most: float) -> "Tensor":
        return Tensor("Clip", (self, least, most), self.shape)

    def sum(self, axis: int | None = None) -> "Tensor":
        """With no axis, the result is a vector of one. So with `max`."""
        if axis is None:
            return self.reshape(-1).sum(0)
        return Tensor("ReduceSum", (self, integers([axis % len(self.shape)])), self._reduced(axis))

    def max(self, axis: int | None = None) -> "Tensor":
        if axis is None:
            return self.reshape(-1).max(0)
        return Tensor("ReduceMax", [self], self._reduced(axis), axes=[axis % len(self.shape)])

    def argmax(self) -> "Tensor":
        """Along the last axis, as a float. TensorRT ranks only in two dimensions or more."""
        rows = self.reshape(-1, self.shape[-1])
        return Tensor("ArgMax", [rows], (rows.shape[0], 1), axis=1).cast().reshape(*self._reduced(-1))

    def largest(self, count: int) -> "Tensor":
        """Of a vector, in falling order. TensorRT gives at most 3,840."""
        return Tensor("TopK", (self.reshape(1, -1), integers([count])), (1, count), axis=1).reshape(count)

    def _reduced(self, axis: int) -> Shape:
        return tuple(1 if index == axis % len(self.shape) else side for index, side in enumerate(self.shape))


def graph_input(name: str, shape: Sequence[int], dtype: type[np.generic] = np.float32) -> Tensor:
    return Tensor("input", (), shape, name=name, dtype=dtype)


def constant(values: Any, dtype: Any = np.float32) -> Tensor:
    array = np.asarray(values, dtype)
    return Tensor("constant", (), array.shape, values=array)


def integers(values: Sequence[int]) -> Tensor:
    return constant(values, np.int64)


def as_tensor(operand: Operand) -> Tensor:
    return operand if isinstance(operand, Tensor) else constant(operand)


def elementwise(operator: str, *operands: Operand, **attributes: Any) -> Tensor:
    inputs = [as_tensor(operand) for operand in operands]
    return Tensor(operator, inputs, np.broadcast_shapes(*(each.shape for each in inputs)), **attributes)


def where(condition: Tensor, chosen: Operand, otherwise: Operand) -> Tensor:
    return elementwise("Where", condition, chosen, otherwise)


def maximum(first: Operand, second: Operand) -> Tensor:
    return elementwise("Max", first, second)


def minimum(first: Operand, second: Operand) -> Tensor:
    return elementwise("Min", first, second)


def relu(values: Tensor) -> Tensor:
    return elementwise("Relu", values)


def sqrt(values: Tensor) -> Tensor:
    return elementwise("Sqrt", values)


def log(values: Tensor) -> Tensor:
    return elementwise("Log", values)


def floor(values: Tensor) -> Tensor:
    return elementwise("Floor", values)


def sin(radians: Tensor) -> Tensor:
    return elementwise("Sin", radians)


def cos(radians: Tensor) -> Tensor:
    return elementwise("Cos", radians)


def modulo(values: Tensor, period: float) -> Tensor:
    return values - floor(values / period) * period


def concat(operands: Sequence[Operand], axis: int = -1) -> Tensor:
    parts = [as_tensor(operand) for operand in operands]
    shape = list(parts[0].shape)
    shape[axis] = sum(part.shape[axis] for part in parts)
    return Tensor("Concat", parts, shape, axis=axis % len(shape))
