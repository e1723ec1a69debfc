"""Life without the compiled core, and its threads."""

import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

import edge_ad
from planted import plant, shape, surface

WITHOUT_CORE = """
import sys
sys.modules["edge_ad_runtime.templates._core"] = None
from edge_ad.cli import main
sys.exit(main())
"""
AFTER_A_FORK = """
import os, sys, edge_ad
frame, inspector = edge_ad.read_image(sys.argv[2]), edge_ad.Inspector(sys.argv[1], "cpu", threads=4)
score = inspector.inspect(frame).score
if not os.fork():
    is_same = inspector.inspect(frame).score == score
    inspector.close()
    os._exit(not is_same)
sys.exit(os.wait()[1] > 0)
"""


def test_without_the_core_only_searching_and_adding_fail(hook_model, hook, write_image, tmp_path):
    hook_model.save(model := tmp_path / "part.ead")
    image = write_image("hook.png", hook[0])

    def run(*arguments):
        done = subprocess.run([sys.executable, "-c", WITHOUT_CORE, *arguments], capture_output=True, text=True)
        return done.returncode, done.stdout + done.stderr

    for command in (
        ("inspect", model, image),
        ("template", "add", model, image, "--box", "136,96,48,48", "--name", "a"),
    ):
        status, said = run(*command)
        assert status == 2 and "install a C++ compiler" in said and "Traceback" not in said
    assert "hook: 48 x 48" in run("template", "list", model)[1]
    assert run("template", "remove", model, "hook")[0] == 0


def test_threads_change_nothing(hook_model, random):
    frames = [plant(surface(random, (400, 300 + 7 * n)), shape("hook", 48), (90, 110), 40 * n) for n in range(8)]
    alone, shared = (edge_ad.Inspector(hook_model, "cpu", threads) for threads in (1, 5))
    with ThreadPoolExecutor(3) as pool:
        found = [result.regions for result in pool.map(shared.inspect, frames)]
    assert all(found) and found == [alone.inspect(frame).regions for frame in frames]


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_a_forked_process_searches_without_the_helpers(hook_model, hook, write_image, tmp_path):
    hook_model.save(tmp_path / "part.ead")
    command = [sys.executable, "-c", AFTER_A_FORK, tmp_path / "part.ead", write_image("hook.png", hook[0])]
    assert subprocess.run(command, timeout=60).returncode == 0


def test_instructions_that_the_processor_lacks_are_refused(hook_model, monkeypatch):
    monkeypatch.setenv("EDGE_AD_INSTRUCTIONS", "altivec")
    with pytest.raises(edge_ad.BackendError, match="lacks the instructions altivec"):
        edge_ad.Inspector(hook_model, "cpu")
