import os
import subprocess
import sys
from pathlib import Path

import pytest

TESTS = Path(__file__).parents[1]


def test_the_gpu_tests_pass_on_the_emulated_driver(emulated_driver, run_folder):
    pytest.importorskip("cuda.bindings")
    settings = os.environ | emulated_driver | {"EDGE_AD_REQUIRE_GPU": "1", "PYTEST_ADDOPTS": ""}
    settings["EDGE_AD_RUN_FOLDER"] = str(run_folder)
    folders = TESTS / "backends", TESTS / "templates"
    command = [sys.executable, "-m", "pytest", "-q", "-m", "gpu and not vendor", "-p", "no:cacheprovider", *folders]
    done = subprocess.run(command, env=settings, capture_output=True, text=True)
    assert done.returncode == 0 and "skipped" not in done.stdout, done.stdout + done.stderr
