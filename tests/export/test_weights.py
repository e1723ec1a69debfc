import socket
import sys
from argparse import Namespace

import huggingface_hub
import numpy as np
import pytest
import safetensors.torch
import timm
import torch
import torchvision

from edge_ad import ModelError
from edge_ad_export.graphs.stages import feature_graph
from edge_ad_export.weights import load_backbone
from edge_ad_runtime.backends.cpu import open_session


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
    session = open_session(feature_graph(load_backbone(tmp_path / "tuned.pth"), (96, 64)), threads=1)
    for ours, theirs in zip(session.run(None, {"tile": tile}), expected, strict=True):
        np.testing.assert_allclose(ours, theirs, atol=1e-3 * np.abs(theirs).max())


def test_a_timm_training_checkpoint_equals_the_download(tmp_path):
    state = timm.create_model("mobilenetv2_100.ra_in1k", pretrained=True).state_dict()
    torch.save({"args": Namespace(lr=0.1), "state_dict": state}, tmp_path / "last.pth.tar")
    np.testing.assert_equal(load_backbone(tmp_path / "last.pth.tar").layers, load_backbone().layers)


@pytest.mark.parametrize(("name", "cause"), [("resnet18", "neither"), ("mobilenetv2_050", "expected conv_stem")])
def test_another_network_is_refused(tmp_path, name, cause):
    safetensors.torch.save_file(timm.create_model(name).state_dict(), tmp_path / "other.safetensors")
    with pytest.raises(ModelError, match=cause):
        load_backbone(tmp_path / "other.safetensors")


def test_a_pickled_object_is_not_loaded(tmp_path):
    torch.save(torch.nn.Linear(1, 1), tmp_path / "whole.pt")
    with pytest.raises(ModelError, match="more than plain tensors"):
        load_backbone(tmp_path / "whole.pt")


def test_a_checkpoint_without_torch_names_the_extra(tmp_path, monkeypatch):
    (tmp_path / "tuned.pth").touch()
    monkeypatch.setitem(sys.modules, "torch", None)
    with pytest.raises(ModelError, match=r"\[torch\]"):
        load_backbone(tmp_path / "tuned.pth")


def test_a_failed_download_names_the_weights_option(monkeypatch):
    def fail(*arguments, **options):
        raise ConnectionError

    monkeypatch.setattr(huggingface_hub, "hf_hub_download", fail)
    with pytest.raises(ModelError, match="--weights FILE"):
        load_backbone()


def test_a_second_fit_asks_the_network_nothing(monkeypatch):
    first, asked = load_backbone(), []
    for name in ("send", "sendall", "connect"):
        monkeypatch.setattr(socket.socket, name, lambda *arguments: asked.append(arguments) or 1 / 0)
    monkeypatch.setattr(huggingface_hub.file_download, "get_hf_file_metadata", lambda **asking: asked.append(asking))
    np.testing.assert_equal(load_backbone().layers, first.layers)
    assert not asked
