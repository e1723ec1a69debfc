"""An Orin in a low-power mode, with an ONNX Runtime that ends the process as it is imported."""

import os
import subprocess
import sys

import pytest

PROGRAM = """
import pathlib, platform, sys
from edge_ad_runtime.backends import choice, offline_cores
platform.machine = lambda: "aarch64"
offline_cores.CORES = pathlib.Path.cwd()
if "--on-tensorrt" in sys.argv:
    sys.argv.remove("--on-tensorrt")
    from unittest.mock import MagicMock
    from edge_ad_export import engines
    from edge_ad_runtime.backends import tensorrt
    sys.modules["tensorrt"] = tensorrt.open_stored = choice.check_backend = MagicMock()
    engines.install_engines = lambda *_: ("store", [])
from edge_ad.cli import main
sys.exit(main(sys.argv[1:]))
"""
ABORTED = 134


@pytest.fixture
def orin(tmp_path):
    def run(*arguments, online="0-3", version="1.23.2", **variables):
        (tmp_path / "online").write_text(f"{online}\n")
        (tmp_path / "present").write_text("0-5\n")
        (tmp_path / "onnxruntime.py").write_text(f"import os; os._exit({ABORTED})")
        (record := tmp_path / f"onnxruntime-{version}.dist-info").mkdir()
        (record / "METADATA").write_text(f"Name: onnxruntime\nVersion: {version}\n")
        command = [sys.executable, "-c", PROGRAM, *map(str, arguments)]
        done = subprocess.run(command, cwd=tmp_path, env=os.environ | variables, capture_output=True, text=True)
        return done.returncode, done.stdout + done.stderr

    return run


@pytest.mark.parametrize("command", ["inspect {} a.png", "inspect {} a.png --backend cpu", "fit good -o new.ead"])
def test_the_user_gets_the_cause_and_the_cure_in_place_of_the_abort(orin, model_path, command):
    status, said = orin(*command.format(model_path).split())
    assert status == 2 and "cores 0-3 of 0-5" in said and "nvpmodel" in said and "Traceback" not in said


@pytest.mark.parametrize(
    ("machine", "is_warned"),
    [({"online": "0-5"}, False), ({"EDGE_AD_ALLOW_OFFLINE_CORES": "1"}, False), ({"version": "1.27.0"}, True)],
)
def test_otherwise_it_is_imported(orin, model_path, machine, is_warned):
    status, said = orin("inspect", model_path, "a.png", **machine)
    assert (status, "nvpmodel" in said) == (ABORTED, is_warned)


@pytest.mark.parametrize(
    ("command", "words"), [("inspect {} a.png", "No such file"), ("export {} --format tensorrt", "passed")]
)
def test_a_run_on_tensorrt_never_imports_it(orin, model_path, command, words):
    status, said = orin(*command.format(model_path).split(), "--on-tensorrt", online="0-5")
    assert status != ABORTED and words in said
