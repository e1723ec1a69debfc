"""Sizes past which input is refused before it can exhaust a small computer's memory."""

MAX_FRAME_PIXELS = 100_000_000
MAX_IMAGE_BYTES = 800_000_000
MAX_MODEL_BYTES = 256_000_000
MAX_MANIFEST_BYTES = 8_000_000
MAX_PATTERN_SIDE = 257
MAX_PATTERN_PIXELS = 65_536  # A window's sums are exact in 32 bits.
MAX_TIER_VARIANTS = 256
MAX_TENSOR_VALUES = 600_000_000  # in all that a model's steps pass on
MOST_REGIONS = 100  # A ruined large frame has thousands, and boxing them would hold up the line.
