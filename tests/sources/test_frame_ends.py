import numpy as np
import pytest

from edge_ad.sources.frame_ends import FrameEnds


def packets(random, header, size, slices):
    """As FFmpeg hands over RTP: each slice behind a start code, in pieces of a size."""
    for length in random.integers(10, 5 * size, slices):
        pieces = [b"x" * min(size, length - start) for start in range(0, length, size)]
        yield from [b"\0\0\0\1" + header + pieces[0], *pieces[1:]]


@pytest.mark.parametrize(("codec", "header"), [("h264", b"\x41"), ("hevc", b"\x02\x01")])
@pytest.mark.parametrize("size", [1200, 1458])
@pytest.mark.parametrize("slices", [1, 4])
def test_silence_ends_nearly_every_frame_and_never_a_part_of_one(codec, header, size, slices):
    random, ends, ended = np.random.default_rng(0), FrameEnds(codec, "rtp"), 0
    for number in range(300):
        frame = list(packets(random, header, size, slices))
        *within, at_end = [ends.note_piece(piece) and ends.quiet for piece in frame]
        assert not any(within) or number == 0
        ended += bool(at_end)
        ends.note_frame(b"".join(frame))
    assert ended >= 294
