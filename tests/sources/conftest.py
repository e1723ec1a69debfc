"""Every server and camera here is the test's own, on loopback."""

import json
import os
import queue
import subprocess
import sys
import threading
import time

import numpy as np
import pytest

from edge_ad.sources.feed import Feed
from edge_ad.sources.settings import Settings

PATIENCE = 20  # seconds


@pytest.fixture(scope="session")
def moving(new_frames):
    """24 frames, each unlike the others."""
    return [np.roll(new_frames[0], 5 * number, axis=1) for number in range(24)]


@pytest.fixture(scope="session")
def read():
    return lambda *sources: list(Feed(list(map(str, sources)), Settings(reconnects=False)))


@pytest.fixture(scope="session")
def wait_for():
    def wait(condition):
        deadline = time.monotonic() + PATIENCE
        while not condition():
            assert time.monotonic() < deadline
            time.sleep(0.01)

    return wait


def pumped(items):
    """A function that gives the next of the items, and fails if it does not come."""
    arrived = queue.Queue()
    thread = threading.Thread(target=lambda: [arrived.put(item) for item in items], daemon=True)
    thread.start()
    return lambda: arrived.get(timeout=PATIENCE), thread


@pytest.fixture
def follow():
    """Follows live sources, and returns a function that gives the next capture."""
    running = []

    def start(*sources, **settings):
        feed = Feed(list(sources), Settings(**settings))
        take, thread = pumped(feed)
        running.append((feed, thread))
        return take

    yield start
    for feed, thread in running:
        feed.stop()
        thread.join()


@pytest.fixture
def inspecting(model_path, tmp_path):
    """Starts the command. The process has `row`, which gives its next row."""
    running = []

    def start(*arguments, **variables):
        command = [sys.executable, "-m", "edge_ad", "inspect", model_path, *map(str, arguments), "--json"]
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        process = subprocess.Popen(command, text=True, cwd=tmp_path, env=os.environ | variables, **pipes)
        process.row, thread = pumped(map(json.loads, process.stdout))
        running.append((process, thread))
        return process

    yield start
    for process, thread in running:
        process.kill()
        thread.join()
        process.communicate()
