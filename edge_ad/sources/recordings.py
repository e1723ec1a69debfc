"""Every frame of a video file, and an error wherever some are missing."""

import os
from collections.abc import Iterator
from contextlib import closing
from itertools import islice
from pathlib import Path

import av
from av.container import InputContainer

from .decoder import Decoder
from .ffmpeg import Log, listening, open_video, take, tells_of_damage, video_of
from .pictures import Picture, Pictures
from .position import Position

UNREADABLE = "cannot decode the video: it is empty, cut off, damaged or in an unknown format"
GAP = "the video is cut off or damaged: frames are missing here"
MOST_THREADS = 8
MOST_PIXELS_FOR_ONE_THREAD = 500_000  # of H.264: it outruns the detector, and more threads would only disturb that
USUAL_FPS = 25


class _Damage(Exception):
    """Several threads were decoding, so which frames it touched is not known."""


def read_video_file(path: str) -> Pictures:
    """On every core up to the first damage, and from there on one. Only one thread at a time may call this."""
    if not Path(path).is_file():
        yield Picture(error="cannot read the file: it does not exist or is not a regular file", is_gap=True)
        return
    address, given = str(Path(path).resolve()), 0  # FFmpeg would take `a:b.avi` for an address.
    try:
        for picture in read_recording(address, threads=max(min(os.cpu_count() or 1, MOST_THREADS), 2)):
            yield picture
            given += 1
    except _Damage:
        yield from islice(read_recording(address), given, None)


def read_recording(address: str, timeout: float | None = None, threads: int = 1) -> Pictures:
    with listening(to_workers=threads != 1) as log:
        try:
            container = open_video(address, timeout)
        except av.FFmpegError:
            yield Picture(error=UNREADABLE, is_gap=True)
            return
        with container, closing(_pictures(container, log, threads)) as pictures:
            video, seconds = video_of(container), None
            fps = float(video.average_rate or video.codec_context.framerate or USUAL_FPS)
            for picture in pictures:
                following = 0 if seconds is None else seconds + 1 / fps
                seconds = following if picture.seconds is None else picture.seconds
                yield picture._replace(seconds=seconds)
            if seconds is None:
                yield Picture(error=UNREADABLE, is_gap=True)


def _pictures(container: InputContainer, log: Log, threads: int) -> Pictures:
    video = video_of(container)
    context = video.codec_context
    if context.name == "h264" and context.width * context.height <= MOST_PIXELS_FOR_ONE_THREAD:
        threads = 1
    decoder = Decoder(video.codec_context, log, is_live=False, threads=threads)
    try:
        for picture in _decoded(container, video, decoder, log):
            if threads != 1 and (decoder.met_damage or picture.error or tells_of_damage(log)):
                raise _Damage
            yield picture
    finally:
        video.codec_context.flush_buffers()  # A worker that still logs would deadlock with the decoder's release.


def _decoded(container: InputContainer, video: av.VideoStream, decoder: Decoder, log: Log) -> Iterator[Picture]:
    position, was_corrupt, has_gap = Position(container, video), False, False
    # Of what was said on opening, only this is about frames. The rest is about headers, or is said again.
    log[:] = [said for said in position.heard(take(log)) if "EBML" in said[2] or "Packet corrupt" in said[2]]
    try:
        for packet in container.demux():
            said = position.heard(take(log))
            if has_gap := tells_of_damage(said):
                decoder.note_gap()
            if not packet.buffer_ptr:  # the end
                break
            if has_gap:
                yield Picture(error=GAP, is_gap=True)
            seconds = position.note(packet)
            is_corrupt = any(f"Packet corrupt (stream = {video.index}," in message for _, _, message in said)
            if packet.stream_index == video.index:
                # In MPEG-TS, word of a lost piece comes with the frame before it.
                is_corrupt |= packet.is_corrupt and not position.ends_roughly
                yield from decoder.decode(packet, seconds, is_corrupt or was_corrupt)
                was_corrupt = False
            was_corrupt |= is_corrupt
    except av.FFmpegError:
        position.heard(take(log))
        has_gap = not position.ends_roughly
    yield from decoder.finish()
    if has_gap or position.is_short:
        yield Picture(error=GAP, is_gap=True)
