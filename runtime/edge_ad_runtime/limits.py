"""Sizes past which input is refused before it can exhaust a small computer's memory."""

MAX_FRAME_PIXELS = 100_000_000
MAX_IMAGE_BYTES = 800_000_000
MAX_MODEL_BYTES = 256_000_000
MAX_MANIFEST_BYTES = 1_000_000
MAX_TILE_SIDE = 8192
MAX_TILE_PIXELS = 4_400_000
