import json
import shlex
import sys
from dataclasses import replace
from importlib.metadata import requires

import pytest
from packaging.requirements import Requirement

from edge_ad.doctor import survey, trials
from edge_ad.doctor.conflicts import find_conflicts
from edge_ad.doctor.trials import Trial
from edge_ad_runtime.gpu.discovery import Gpu
from edge_ad_runtime.gpu.installing import install_tensorrt, swap_onnxruntime

SOUND = survey.Survey(
    python="3.12.3",
    system="Linux",
    jetson=None,
    gpu=Gpu("GeForce GTX 1650", 75, (12, 4)),
    why_no_gpu=None,
    packages={"numpy": "2.1.0", "onnxruntime-gpu": "1.22.0", "opencv-python-headless": "4.10", "cuda-bindings": "12.9"},
    libraries={name: Trial("works", "10.3.0" if name == "tensorrt" else "2.1.0") for name in trials.LIBRARIES},
    backends=dict.fromkeys(trials.BACKENDS, Trial("works")),
    provider_needs=10,
)
OLD_WHEEL = Trial("fails", "ImportError", printed="A module that was compiled using NumPy 1.x cannot be run in NumPy 2")


def test_a_sound_machine_has_no_conflict(run):
    assert not list(find_conflicts(SOUND))
    status, output, _ = run("doctor", "--json")
    report = json.loads(output)
    assert (status, report["backends"]["cpu"]["status"]) == (0, "works") and "numpy" in report["packages"]


@pytest.mark.parametrize(
    ("packages", "libraries", "jetson", "cure"),
    [
        ({"onnxruntime": "1.22.0"}, {}, None, 'onnxruntime-gpu && pip install "onnxruntime-gpu[cuda,cudnn]<1.27"'),
        ({}, {"tensorrt": Trial("works", "11.4.0")}, None, 'pip install "tensorrt-cu12>=10,<11"'),
        ({}, {"onnxruntime": OLD_WHEEL}, None, 'pip install "numpy<2"'),
        ({"onnx": "1.24"}, {"cv2": OLD_WHEEL}, None, '"numpy<2" opencv-python-headless onnx'),
        ({}, {"cv2": Trial("absent")}, None, "pip uninstall -y opencv-python-headless && pip install"),
        ({}, {"onnxruntime": Trial("absent")}, None, "pip uninstall -y onnxruntime onnxruntime-gpu && pip install"),
        ({"nvidia-cuda-nvrtc": "13.0"}, {}, None, '-nvrtc && pip install "cuda-bindings>=12.9,<13"'),
        ({"tensorrt-cu13": "10", "tensorrt-cu13-libs": "10"}, {}, None, "tensorrt-cu13-libs && pip install"),
        ({"opencv-python": "4.10"}, {}, None, "pip uninstall -y opencv-python-headless opencv-python &&"),
        (
            {},
            {"tensorrt": Trial("fails", "libnvdla_compiler.so: cannot open")},
            None,
            "apt install nvidia-l4t-dla-compiler",
        ),
        ({}, {"av": Trial("absent")}, None, "pip install --force-reinstall av"),
        ({}, {}, "JetPack 6", "pip uninstall -y opencv-python-headless"),
    ],
)
def test_each_conflict_has_one_cure(packages, libraries, jetson, cure):
    found = replace(SOUND, packages=SOUND.packages | packages, libraries=SOUND.libraries | libraries, jetson=jetson)
    (conflict,) = find_conflicts(found)
    assert cure in conflict.cure


@pytest.mark.parametrize(
    ("source", "detail"), [("raise ImportError('no\\ncuDNN')", "no cuDNN"), ("import os; os._exit(9)", "status 9")]
)
def test_a_library_that_fails_or_crashes_is_reported(tmp_path, monkeypatch, source, detail):
    (tmp_path / "tensorrt.py").write_text(source)
    monkeypatch.setattr(sys, "path", [str(tmp_path), *sys.path])
    trial = trials.run_trial("library", "tensorrt")
    assert trial.status == "fails" and detail in trial.detail


def test_jetpack_and_the_providers_tensorrt_are_read(tmp_path, monkeypatch):
    monkeypatch.setattr(survey, "TEGRA_RELEASE", tmp_path / "release")
    survey.TEGRA_RELEASE.write_text("# R36 (release), REVISION: 4.3, GCID: 38968081, BOARD: generic, EABI: aarch64\n")
    assert survey._jetson() == "JetPack 6 (Jetson Linux 36.4.3)"
    (tmp_path / "capi").mkdir()
    (tmp_path / "capi" / "libonnxruntime_providers_tensorrt.so").write_bytes(b"\x7fELF\0libnvinfer.so.10\0")
    assert survey._provider_needs(str(tmp_path / "__init__.py")) == 10


@pytest.mark.parametrize("driver", [12, 13])
def test_the_cures_install_what_the_extras_do(driver):
    machine = {"platform_release": "6.8", "extra": f"tensorrt-cu{driver}"}
    extras = [each for each in map(Requirement, requires("edge-ad")) if "extra" in str(each.marker)]
    named = map(Requirement, shlex.split(install_tensorrt(Gpu("RTX", 86, (driver, 0))))[2:])
    assert {(each.name, each.specifier) for each in named} == {
        (each.name, each.specifier) for each in extras if each.marker.evaluate(machine)
    }
    assert swap_onnxruntime(Gpu("GTX 1050", 61, (driver, 0))).endswith('<1.27" "nvidia-cudnn-cu12<9.11"')


@pytest.mark.parametrize("extra", ["", "cuda12", "cuda13", "tensorrt-cu12", "tensorrt-cu13"])
@pytest.mark.parametrize("release", ["5.15.148-tegra", "5.15.148-rt-tegra", "6.8.0-45-generic", "11"])
def test_on_a_jetson_no_install_replaces_the_systems_libraries(extra, release):
    machine = {"platform_release": release, "extra": extra, "python_version": "3.10"}
    wanted = [
        each for each in map(Requirement, requires("edge-ad")) if not each.marker or each.marker.evaluate(machine)
    ]
    guarded = {each.name.split("-")[0] for each in wanted} & {"opencv", "onnxruntime", "tensorrt"}
    takes_numpy_2 = all("2.2" in each.specifier for each in wanted if each.name == "numpy")
    if "tegra" in release:
        assert not guarded and not takes_numpy_2
    else:
        assert len(guarded) == 2 + extra.startswith("tensorrt") and takes_numpy_2


@pytest.mark.parametrize("tensorrt", ["works", "absent"])
def test_offline_cores_matter_unless_tensorrt_serves(tensorrt):
    backends = dict.fromkeys(trials.BACKENDS, Trial("absent")) | {"tensorrt": Trial(tensorrt)}
    (conflict,) = find_conflicts(replace(SOUND, offline_cores="cores are offline", backends=backends))
    assert "nvpmodel" in conflict.cure and conflict.affects_edge_ad == (tensorrt == "absent")
