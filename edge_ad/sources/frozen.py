"""Notice a live source that keeps sending old frames."""

from collections import deque

import cv2
import numpy as np

from edge_ad_runtime.aliases import Array

REMEMBERED = 4  # frames; a stuck driver goes round its buffers
FROZEN_FROM = 2  # repeats in a row; a converter of frame rates may make one
SAMPLE_STEP = 16
LEAST_MOTION = 2.0  # grey levels on average, above what an encoder's refining of one picture makes


class FreezeCheck:
    """A sensor's noise makes every frame new, but an encoder leaves it out of the frames that it predicts.

    So only frames that are coded on their own can be repeats. The others can only show that the scene moves.
    """

    def __init__(self) -> None:
        self._frames: deque[Array] = deque(maxlen=REMEMBERED)
        self._scenes: deque[Array] = deque(maxlen=REMEMBERED)
        self._repeats = 0

    @property
    def is_frozen(self) -> bool:
        return self._repeats >= FROZEN_FROM

    def see(self, frame: Array, is_predicted: bool) -> None:
        sample = _sample(frame)
        if is_predicted:
            sample = sample.copy()
            if not any(_is_alike(sample, scene) for scene in self._scenes):
                self._scenes.append(sample)
                self._repeats = 0
        elif any(np.array_equal(sample, _sample(old)) and np.array_equal(frame, old) for old in self._frames):
            self._repeats += 1
        else:
            self._frames.append(frame)
            self._repeats = 0


def _sample(frame: Array) -> Array:
    return frame[::SAMPLE_STEP, ::SAMPLE_STEP]


def _is_alike(first: Array, second: Array) -> bool:
    return first.shape == second.shape and cv2.norm(first, second, cv2.NORM_L1) < LEAST_MOTION * first.size
