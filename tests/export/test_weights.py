import socket
import sys

import huggingface_hub
import numpy as np
import pytest

from edge_ad import ModelError
from edge_ad_export.weights import load_backbone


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
