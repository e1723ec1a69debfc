import cv2
import numpy as np
import pytest

import edge_ad
from edge_ad import fitting, learning
from edge_ad.sample_parts import DEFECTS, draw_part


@pytest.fixture(scope="session")
def good_frames():
    random = np.random.default_rng(1)
    return [draw_part(random) for _ in range(40)]


@pytest.fixture(scope="session")
def new_frames():
    random = np.random.default_rng(2)
    return [draw_part(random) for _ in range(20)]


@pytest.fixture(scope="session")
def bad_frames():
    random = np.random.default_rng(3)
    return {defect: draw_part(random, defect) for defect in DEFECTS}


@pytest.fixture(scope="session")
def model(good_frames):
    """Fitted with the default settings."""
    return edge_ad.fit(good_frames, progress=None)


@pytest.fixture(scope="session")
def model_path(model, tmp_path_factory):
    path = tmp_path_factory.mktemp("model") / "part.ead"
    model.save(path)
    return path


@pytest.fixture(scope="session")
def inspector(model_path):
    with edge_ad.Inspector(model_path) as opened:
        yield opened


@pytest.fixture
def quick_fit(monkeypatch):
    """`fit` with fewer views and planted defects, for tests that need a model of their own."""
    monkeypatch.setattr(learning, "LEAST_VIEWS", 100)
    monkeypatch.setattr(fitting, "PLANTED_DEFECTS", 20)
    return edge_ad.fit


@pytest.fixture
def write_image(tmp_path):
    def write(name, frame):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(cv2.imencode(path.suffix.lower(), frame)[1].tobytes())
        return path

    return write
