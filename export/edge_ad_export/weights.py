"""Load MobileNetV2's weights, from Hugging Face or a timm or torchvision checkpoint."""

from argparse import Namespace
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import huggingface_hub
import numpy as np
import safetensors.numpy

from edge_ad_runtime.aliases import Array, PathLike
from edge_ad_runtime.errors import ModelError

from .graphs.backbone import BLOCKS, EXPANSION, STEM_CHANNELS, TAPS, Backbone, Convolution

HUB_REPOSITORY = "timm/mobilenetv2_100.ra_in1k"
HUB_REVISION = "5afa12513b048c79b9147a5d210e9bdc50035481"  # A commit, unlike a branch, is found in the cache unasked.
HUB_FILE = "model.safetensors"
BATCH_NORM_EPSILON = 1e-5


class _Layer(NamedTuple):
    name: str
    shape: tuple[int, int, int, int]
    timm: tuple[str, str]  # the keys of the convolution and its batch norm
    torchvision: tuple[str, str]


def load_backbone(weights: PathLike | None = None) -> Backbone:
    path = _download() if weights is None else Path(weights)
    if not path.is_file():
        raise ModelError(f"there is no weights file at {path}")
    try:
        tensors = safetensors.numpy.load_file(path) if path.suffix.lower() == ".safetensors" else _read_torch(path)
    except ModelError:
        raise
    except Exception as error:  # Neither reader has one type for a bad file.
        cause = str(error).partition("\n")[0]
        raise ModelError(f"the weights file {path} is damaged or holds more than plain tensors ({cause})") from error
    try:
        return _fold(tensors)
    except ValueError as error:
        raise ModelError(f"{path} is not a usable timm or torchvision MobileNetV2 of width 1.0: {error}") from error


def _download() -> Path:
    try:
        return Path(huggingface_hub.hf_hub_download(HUB_REPOSITORY, HUB_FILE, revision=HUB_REVISION))
    except Exception as error:  # The type depends on the hub client's HTTP library.
        raise ModelError(
            f"cannot download the weights ({type(error).__name__}). Without internet, copy "
            f"https://huggingface.co/{HUB_REPOSITORY}/resolve/{HUB_REVISION}/{HUB_FILE} to this machine "
            "and pass --weights FILE (weights= in Python)"
        ) from error


def _read_torch(path: Path) -> dict[str, Array]:
    try:
        import torch
    except ImportError as error:
        raise ModelError(f"reading {path} needs torch: install the [torch] extra, or give a .safetensors") from error

    def flatten(prefix: str, value: Any) -> Iterator[tuple[str, Array]]:
        if isinstance(value, torch.Tensor):
            yield prefix[:-1], value.detach().float().numpy()
        elif isinstance(value, Mapping):
            for key, inner in value.items():
                yield from flatten(f"{prefix}{key}.", inner)

    # timm's training script stores its arguments beside the tensors.
    with torch.serialization.safe_globals([Namespace]):
        return dict(flatten("", torch.load(path, map_location="cpu", weights_only=True)))


def _layers() -> Iterator[_Layer]:
    yield _Layer("stem", (STEM_CHANNELS, 3, 3, 3), ("conv_stem", "bn1"), ("features.0.0", "features.0.1"))
    for index, block in enumerate(BLOCKS):
        wide = block.channels_in * (EXPANSION if index else 1)
        steps = [
            ("expand", (wide, block.channels_in, 1, 1), "conv_pw"),
            ("depthwise", (wide, 1, 3, 3), "conv_dw"),
            ("project", (block.channels_out, wide, 1, 1), "conv_pwl" if index else "conv_pw"),
        ][0 if index else 1 : 2 if index == TAPS[-1].block else 3]
        vision = f"features.{index + 1}.conv"
        for position, (step, shape, timm_convolution) in enumerate(steps):
            timm = f"{block.timm_name}.{timm_convolution}", f"{block.timm_name}.bn{position + 1}"
            if step == "project":
                torchvision = f"{vision}.{position}", f"{vision}.{position + 1}"
            else:
                torchvision = f"{vision}.{position}.0", f"{vision}.{position}.1"
            yield _Layer(f"{index}.{step}", shape, timm, torchvision)


def _fold(tensors: Mapping[str, Array]) -> Backbone:
    # Training wrappers put names such as "state_dict.module." before every key.
    stems = ("conv_stem.weight", "features.0.0.weight")
    found = next(((key.removesuffix(stem), stem) for key in tensors for stem in stems if key.endswith(stem)), None)
    if found is None:
        raise ValueError(f"it has neither {stems[0]} nor {stems[1]}")
    prefix, stem = found

    def tensor(key: str, shape: tuple[int, ...]) -> Array:
        if prefix + key not in tensors:
            raise ValueError(f"{key} is missing")
        value = tensors[prefix + key]
        if value.shape != shape:
            raise ValueError(f"expected {key} to be {shape}, got {value.shape}")
        if not np.isfinite(value).all():
            raise ValueError(f"{key} is not finite")
        return value.astype(np.float64)

    layers = {}
    for layer in _layers():
        convolution, norm = layer.timm if stem == stems[0] else layer.torchvision
        kernel = tensor(f"{convolution}.weight", layer.shape)
        weight, bias, mean, variance = (
            tensor(f"{norm}.{part}", layer.shape[:1]) for part in ("weight", "bias", "running_mean", "running_var")
        )
        gain = weight / np.sqrt(variance + BATCH_NORM_EPSILON)
        layers[layer.name] = Convolution(
            (kernel * gain[:, None, None, None]).astype(np.float32), (bias - mean * gain).astype(np.float32)
        )
    return Backbone(layers)
