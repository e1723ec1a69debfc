"""Weights as torch, timm and torchvision save them. These need the extra test-torch."""

from argparse import Namespace

import numpy as np
import pytest

from edge_ad import ModelError
from edge_ad.fitting.features import embedder
from edge_ad_export.weights import load_backbone

timm, torch, torchvision, safetensors = map(pytest.importorskip, ("timm", "torch", "torchvision", "safetensors.torch"))


def test_a_fine_tuned_torchvision_checkpoint_gives_torchvisions_features(tmp_path):
    torch.manual_seed(0)
    network = torchvision.models.mobilenet_v2(num_classes=3)
    for _ in range(30):  # gives the batch norms statistics of their own
        network(torch.randn(2, 3, 64, 64))
    state = {f"module.{key}": value for key, value in network.state_dict().items()}
    torch.save({"epoch": 7, "state_dict": state}, tmp_path / "tuned.pth")

    tile = np.random.default_rng(0).integers(0, 256, (1, 64, 96, 3), np.uint8)
    expected = []
    for index in (5, 9, 12, 14):
        norm = network.features[index].conv[1][1]
        norm.register_forward_hook(lambda _, __, output: expected.append(output[0].flatten(1).T.clone().numpy()))
    normalised = (tile[..., ::-1] / 255 - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]
    with torch.no_grad():
        network.eval()(torch.from_numpy(normalised).permute(0, 3, 1, 2).float())
    features_of = embedder(load_backbone(tmp_path / "tuned.pth"), (96, 64))
    for ours, theirs in zip(features_of(tile)[::2], expected, strict=True):
        np.testing.assert_allclose(ours, theirs, atol=1e-3 * np.abs(theirs).max())


def test_a_timm_training_checkpoint_equals_the_download(tmp_path):
    state = timm.create_model("mobilenetv2_100.ra_in1k", pretrained=True).state_dict()
    torch.save({"args": Namespace(lr=0.1), "state_dict": state}, tmp_path / "last.pth.tar")
    np.testing.assert_equal(load_backbone(tmp_path / "last.pth.tar").layers, load_backbone().layers)


@pytest.mark.parametrize(("name", "cause"), [("resnet18", "neither"), ("mobilenetv2_050", "expected conv_stem")])
def test_another_network_is_refused(tmp_path, name, cause):
    safetensors.save_file(timm.create_model(name).state_dict(), tmp_path / "other.safetensors")
    with pytest.raises(ModelError, match=cause):
        load_backbone(tmp_path / "other.safetensors")


def test_a_pickled_object_is_not_loaded(tmp_path):
    torch.save(torch.nn.Linear(1, 1), tmp_path / "whole.pt")
    with pytest.raises(ModelError, match="more than plain tensors"):
        load_backbone(tmp_path / "whole.pt")
