"""What a camera and its lamp do to a picture over a shift, and a model must put up with."""

from dataclasses import dataclass

import cv2
import numpy as np

from edge_ad_runtime.aliases import Array

MOST_GAMMA = 1.25
MOST_BALANCE = 0.06
MOST_NOISE = 6.0  # grey levels of deviation, in the camera's own pixels
LEAST_QUALITY = 50


@dataclass(frozen=True)
class Drift:
    gain: float = 1
    gamma: float = 1
    balance: tuple[float, float] = (1, 1)  # gains of blue and red
    noise: float = 0
    quality: int | None = None  # of JPEG

    @classmethod
    def random(cls, gain: float, random: np.random.Generator) -> "Drift":
        """Each change comes only now and then, so that most views stay like the frames."""
        has_gamma, has_balance, has_noise, has_jpeg = random.random(4) < (0.5, 0.5, 0.35, 0.3)
        blue, red = 1 + has_balance * random.uniform(-MOST_BALANCE, MOST_BALANCE, 2)
        return cls(
            gain,
            MOST_GAMMA ** (has_gamma * random.uniform(-1, 1)),
            (blue, red),
            has_noise * random.uniform(0.3, 1) * MOST_NOISE,
            int(random.integers(LEAST_QUALITY, 90)) if has_jpeg else None,
        )

    def apply(self, scaled: Array, shrunk_by: float, random: np.random.Generator) -> Array:
        """`shrunk_by` is the side of a scaled pixel in the camera's. Shrinking evens out noise and JPEG's blocks."""
        is_colour = not np.array_equal(scaled[::8, ::8, 0], scaled[::8, ::8, 2])
        blue, red = self.balance
        levels = 255 * (np.arange(256) / 255)[:, None, None] ** self.gamma * self.gain * np.array([blue, 1, red])
        scaled = cv2.LUT(scaled, np.rint(levels).clip(0, 255).astype(np.uint8))
        if self.noise:
            shape = (*scaled.shape[:2], 3 if is_colour or random.random() < 0.5 else 1)
            # Even noise is many times quicker to draw than normal noise, and the first layer makes it normal.
            even = np.frombuffer(random.bytes(int(np.prod(shape))), np.uint8).reshape(shape)
            weight = self.noise / shrunk_by * np.sqrt(12) / 256
            scaled = cv2.addWeighted(scaled, 1, even.repeat(3 // shape[2], axis=2), weight, -127.5 * weight)
        if self.quality:
            quality = round(100 - (100 - self.quality) / shrunk_by)
            encoded = cv2.imencode(".jpg", scaled, [cv2.IMWRITE_JPEG_QUALITY, quality])[1]
            scaled = np.asarray(cv2.imdecode(encoded, cv2.IMREAD_COLOR))
        return scaled
