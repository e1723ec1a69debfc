// Sizes past which input is refused before it can exhaust a small computer's memory. limits.py has the same.
#pragma once

namespace ead {

constexpr int MAX_FRAME_PIXELS = 100'000'000;
constexpr int MAX_MODEL_BYTES = 256'000'000;
constexpr int MAX_MANIFEST_BYTES = 8'000'000;
constexpr int MAX_TENSOR_VALUES = 600'000'000;
constexpr int MAX_PATTERN_PIXELS = 65'536;
constexpr int MOST_REGIONS = 100;

}  // namespace ead
