import os
import pickle
import shutil
import subprocess
import sys
import tarfile
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
import pytest
from filelock import FileLock

import edge_ad
from edge_ad.cli import main
from edge_ad.fitting import (
    classifier,
    features,
    learning,
    model_selection,
    pca,
    preprocessing,
    presets,
    projection,
    resolution,
    sensitivity,
    validation,
)
from edge_ad.sources.sample_parts import DEFECTS, draw_part
from edge_ad_runtime.errors import UnavailableError
from edge_ad_runtime.gpu.device import Device


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(config, items):
    """For `-n 2 --dist loadgroup`: a folder's tests share its fixtures and builds, so they stay in one process."""
    for item in items if config.pluginmanager.hasplugin("xdist") else ():
        item.add_marker(pytest.mark.xdist_group(item.path.parent.name))


@pytest.fixture(scope="session", autouse=True)
def own_cache(tmp_path_factory):
    """The user's engines are neither used nor added to."""
    with pytest.MonkeyPatch.context() as monkeypatch:
        monkeypatch.setenv("EDGE_AD_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(scope="session")
def gpu():
    try:
        device = Device()  # keeps the primary context alive, which is slow to make
    except UnavailableError as error:
        (pytest.fail if os.environ.get("EDGE_AD_REQUIRE_GPU") else pytest.skip)(str(error))
    yield device.gpu
    device.close()


@pytest.fixture(scope="session")
def emulated_driver(tmp_path_factory):
    """The variable that gives a new process the stand-in for NVIDIA's driver."""
    if not (sys.platform == "linux" and shutil.which("g++")):
        pytest.skip("the emulator needs Linux and g++")
    folder, source = tmp_path_factory.mktemp("driver"), Path(__file__).parent / "cuda_emulator/driver.cpp"
    kernels = Path(__file__).parents[1] / "runtime/cpp/src/templates"
    flags = ["-std=c++17", "-O2", "-fno-strict-aliasing", "-shared", "-fPIC", f"-I{kernels}"]
    subprocess.run(["g++", *flags, source, "-o", folder / "libcuda.so.1"], check=True)
    return {"LD_LIBRARY_PATH": os.pathsep.join(filter(None, [str(folder), os.environ.get("LD_LIBRARY_PATH")]))}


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
def run_folder(tmp_path_factory):
    """The same for all processes of one run, the emulator's too."""
    folder = tmp_path_factory.getbasetemp()
    return Path(
        os.environ.get("EDGE_AD_RUN_FOLDER") or (folder.parent if "PYTEST_XDIST_WORKER" in os.environ else folder)
    )


@pytest.fixture(scope="session")
def made_once(run_folder):
    """Shares a slow fixture's value among them."""

    def value(name, make):
        with FileLock(run_folder / f"{name}.lock"):
            if not (path := run_folder / f"{name}.pickle").exists():
                path.write_bytes(pickle.dumps(make()))
        return pickle.loads(path.read_bytes())

    return value


@pytest.fixture(scope="session")
def model(made_once, good_frames):
    """Fitted with the default settings."""
    return made_once("model", lambda: edge_ad.fit(good_frames, progress=None))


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
    return shortened(monkeypatch)


@pytest.fixture
def tiny_fit(quick_fit, monkeypatch):
    """`quick_fit` at half the resolution, for tests in which that plays no part."""
    for module in (presets, resolution):
        monkeypatch.setattr(module, "TILE_PIXELS", 128 * 128)
    return quick_fit


@pytest.fixture(scope="session")
def fit_once():
    """`quick_fit` for fixtures that outlive a test."""

    def fit(*images, **options):
        with pytest.MonkeyPatch.context() as monkeypatch:
            return shortened(monkeypatch)(*images, progress=None, **options)

    return fit


def shortened(monkeypatch):
    monkeypatch.setattr(pca, "POWER_STEPS", 1)
    monkeypatch.setattr(features, "LEAST_VIEWS", 120)
    monkeypatch.setattr(learning, "MOST_PARTS_APART", 0)
    monkeypatch.setattr(projection, "PLANTED_VIEWS", 24)
    monkeypatch.setattr(projection, "GOOD_CELLS", 3000)
    monkeypatch.setattr(classifier, "STEPS", 100)
    monkeypatch.setattr(sensitivity, "TRIES", 4)
    monkeypatch.setattr(validation, "PLANTED_OF_A_KIND", 4)
    monkeypatch.setattr(validation, "DISTURBED_OF_A_KIND", 6)
    monkeypatch.setattr(preprocessing, "AVERAGED_TILES", 60)
    monkeypatch.setattr(model_selection, "TRIAL_IMAGES", 16)
    monkeypatch.setattr(model_selection, "TRIAL_VIEWS", 48)
    return edge_ad.fit


@pytest.fixture(scope="session")
def cloth_frames():
    """Another product than `good_frames` show, at their size."""
    noise = np.random.default_rng(4).normal(0, 50, (16, 384, 384, 1))
    return [(cv2.GaussianBlur(each, (0, 0), 1.5)[..., None] + (150, 110, 70)).astype(np.uint8) for each in noise]


@pytest.fixture(scope="session")
def two_looks(made_once, fit_once, good_frames, cloth_frames):
    """Of the part, aligned, and of the first 12 cloths, which are not."""
    return made_once("two_looks", lambda: fit_once([*good_frames[:20], *cloth_frames[:12]]))


@pytest.fixture(scope="session")
def released(tmp_path_factory):
    """The folder of models that released commits wrote. export/write_released.py says how."""
    folder = tmp_path_factory.mktemp("released")
    with tarfile.open(Path(__file__).parent / "export/released.tar.xz") as archive:
        for member in archive:
            (folder / Path(member.name).name).write_bytes(archive.extractfile(member).read())
    return folder


@pytest.fixture(scope="session")
def with_graph():
    """A model with one graph's bytes edited."""

    def edited(model, name, edit):
        program = model.cascade.program
        program = replace(program, graphs=program.graphs | {name: edit(program.graphs[name])})
        return replace(model, cascade=replace(model.cascade, program=program))

    return edited


@pytest.fixture(scope="session")
def move():
    def moved(frame, x=0, y=0, angle=0):
        height, width = frame.shape[:2]
        motion = cv2.getRotationMatrix2D(((width - 1) / 2, (height - 1) / 2), angle, 1)
        motion[:, 2] += x, y
        return cv2.warpAffine(frame, motion, (width, height), flags=cv2.INTER_CUBIC, borderMode=cv2.BORDER_REFLECT)

    return moved


@pytest.fixture
def run(capsys, tmp_path, monkeypatch):
    """The command line in this process: its status, standard output and standard error."""
    monkeypatch.chdir(tmp_path)
    return lambda *arguments: (main([str(argument) for argument in arguments]), *capsys.readouterr())


@pytest.fixture
def write_image(tmp_path):
    def write(name, frame):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(cv2.imencode(path.suffix.lower(), frame)[1].tobytes())
        return path

    return write
