"""CUDA memory, streams and graphs, on whatever GPU is found."""

from contextlib import closing

import numpy as np
import pytest

from edge_ad import BackendError
from edge_ad_runtime.gpu.device import Device

pytestmark = pytest.mark.gpu


@pytest.fixture
def device(gpu):
    with closing(Device()) as opened, opened.current():
        yield opened


def round_trip(device, array):
    device.fetch(device.upload("array", array), back := np.empty(array.shape, array.dtype))
    device.wait()
    return back


def test_arrays_come_back_as_they_went_while_a_buffer_grows(device):
    random = np.random.default_rng(0)
    for size in random.integers(1, 300_000, 8):
        array = random.random(size, np.float32)[::-1]
        np.testing.assert_array_equal(round_trip(device, array), array)


def test_a_graph_reads_pinned_memory_anew_at_each_launch(device):
    source, target = (device.pinned((3, 5), np.int32) for _ in range(2))
    address = device.buffer("between", source.nbytes)
    graph = device.record(lambda: (device.upload("between", source), device.fetch(address, target)))
    for value in range(3):
        source[:] = value
        device.replay(graph)
        device.wait()
        assert (target == value).all()


def test_a_recording_that_fails_leaves_the_stream_usable(device):
    with pytest.raises(BackendError, match="CAPTURE"):
        device.record(device.wait)
    assert round_trip(device, np.arange(4)).tolist() == [0, 1, 2, 3]


def test_the_gpu_is_described(gpu):
    assert gpu.name and 50 <= gpu.architecture < 200 and gpu.driver >= (12, 0)
