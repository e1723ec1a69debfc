"""MobileNetV2 up to the depthwise convolution of block 13: its shape, and its layers as tensors."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from edge_ad_runtime.aliases import Array

from .tensor import Tensor, elementwise

IMAGENET_MEAN_RGB = np.array([0.485, 0.456, 0.406])
IMAGENET_DEVIATION_RGB = np.array([0.229, 0.224, 0.225])
EXPANSION = 6
STEM_CHANNELS = 32
CHANNEL_STEP = 8  # Engines work on this many channels at once.
DEAD_SWING = 1e-4


class Block(NamedTuple):
    timm_name: str
    channels_in: int
    channels_out: int
    stride: int


BLOCKS = (
    Block("blocks.0.0", 32, 16, 1),
    Block("blocks.1.0", 16, 24, 2),
    Block("blocks.1.1", 24, 24, 1),
    Block("blocks.2.0", 24, 32, 2),
    Block("blocks.2.1", 32, 32, 1),
    Block("blocks.2.2", 32, 32, 1),
    Block("blocks.3.0", 32, 64, 2),
    Block("blocks.3.1", 64, 64, 1),
    Block("blocks.3.2", 64, 64, 1),
    Block("blocks.3.3", 64, 64, 1),
    Block("blocks.4.0", 64, 96, 1),
    Block("blocks.4.1", 96, 96, 1),
    Block("blocks.4.2", 96, 96, 1),
    Block("blocks.5.0", 96, 160, 2),
)


class Tap(NamedTuple):
    """Where a stage reads its features: after a block's depthwise batch norm, before the ReLU6."""

    block: int
    stride: int

    @property
    def channels(self) -> int:
        return BLOCKS[self.block].channels_in * EXPANSION

    def grid_hw(self, tile_wh: tuple[int, int]) -> tuple[int, int]:
        return tile_wh[1] // self.stride, tile_wh[0] // self.stride


TAPS = (Tap(4, 8), Tap(8, 16), Tap(11, 16), Tap(13, 32))


class Convolution(NamedTuple):
    """A convolution with its batch norm folded in."""

    kernel: Array
    bias: Array


def sixth_of_relu6(tap: Tensor) -> Tensor:
    """ONNX Runtime would leave its fast layout for a Clip that it cannot fuse."""
    return elementwise("HardSigmoid", tap, alpha=1 / 6, beta=0.0)


@dataclass(frozen=True)
class Backbone:
    layers: dict[str, Convolution]  # "stem", then "<block>.expand", "<block>.depthwise" and "<block>.project"

    def pruned(self) -> "Backbone":
        """The same function, without the stem's channels that no picture can move. The default weights have 8 of 32."""
        stem, depthwise, project = (self.layers[name] for name in ("stem", "0.depthwise", "0.project"))
        most_input = np.maximum(IMAGENET_MEAN_RGB, 1 - IMAGENET_MEAN_RGB) / IMAGENET_DEVIATION_RGB
        most_output = (np.abs(stem.kernel).sum(axis=(2, 3)) @ most_input + stem.bias).clip(0, 6)
        swing = most_output * np.abs(depthwise.kernel).sum(axis=(1, 2, 3))
        count = min(int(np.sum(swing < DEAD_SWING)), STEM_CHANNELS - 1) // CHANNEL_STEP * CHANNEL_STEP
        dead, live = map(np.sort, np.split(np.argsort(swing, kind="stable"), [count]))
        constant = project.kernel[:, dead, 0, 0] @ depthwise.bias[dead].clip(0, 6)
        narrower = {
            "stem": Convolution(stem.kernel[live], stem.bias[live]),
            "0.depthwise": Convolution(depthwise.kernel[live], depthwise.bias[live]),
            "0.project": Convolution(project.kernel[:, live], project.bias + constant),
        }
        return Backbone(self.layers | narrower)

    def stem(self, tile: Tensor) -> Tensor:
        """The tile's rows are read as they lie, colours interleaved: one plane, three times as wide."""
        height, values = tile.shape
        # Colour order and deviation fold into the kernel. The mean cannot: the padding must be 0 after it.
        centred = tile.reshape(1, 1, height, values) - np.tile(255 * IMAGENET_MEAN_RGB[::-1], values // 3)
        kernel, bias = self.layers["stem"]
        kernel = (kernel / (255 * IMAGENET_DEVIATION_RGB[:, None, None]))[:, ::-1].transpose(0, 2, 3, 1)
        inputs, shape = (centred, kernel.reshape(-1, 1, 3, 9), bias), (1, len(bias), height // 2, values // 6)
        return Tensor("Conv", inputs, shape, kernel_shape=[3, 9], strides=[2, 6], pads=[1, 3, 1, 3]).clip(0, 6)

    def taps(self, tile: Tensor) -> list[Tensor]:
        taps: list[Tensor] = []
        carried: Tensor | None = self.stem(tile)
        while carried is not None:
            tap, carried = self.stage(len(taps), carried)
            taps.append(tap)
        return taps

    def stage(self, stage: int, tensor: Tensor) -> tuple[Tensor, Tensor | None]:
        """One stage's blocks. Return its tap, and what the next stage takes, if there is one."""
        for index in range(TAPS[stage - 1].block + 1 if stage else 0, TAPS[stage].block + 1):
            block = BLOCKS[index]
            expanded = self._convolve(f"{index}.expand", tensor).clip(0, 6) if index else tensor
            tap = self._convolve(f"{index}.depthwise", expanded, block.stride)
            if index == TAPS[-1].block:
                return tap, None
            if index == TAPS[stage].block:
                active, gain = sixth_of_relu6(tap), 6
            else:
                active, gain = tap.clip(0, 6), 1
            projected = self._convolve(f"{index}.project", active, gain=gain)
            tensor = projected + tensor if block.channels_in == block.channels_out else projected
        return tap, tensor

    def _convolve(self, name: str, source: Tensor, stride: int = 1, gain: int = 1) -> Tensor:
        kernel, bias = self.layers[name]
        side, shape = kernel.shape[-1], (1, len(kernel), *(length // stride for length in source.shape[2:]))
        groups = len(kernel) if name.endswith("depthwise") else 1
        geometry = {"kernel_shape": [side, side], "strides": [stride, stride], "pads": [side // 2] * 4}
        return Tensor("Conv", (source, gain * kernel, bias), shape, group=groups, **geometry)
