// What the host and kernels.cu pass to each other.
#pragma once

#include "arithmetic.h"

namespace ead::templates::gpu {

constexpr int THREADS = 128;        // of a block that works on pixels
constexpr int GROUP_THREADS = 512;  // of one that works on a list or a candidate

// Its origin and pitch are multiples of 4. Its edge pixels repeat around it for the reach of its patterns and
// SPARE_BORDER more, so that no kernel that matches needs a bounds test.
struct Plane {
    u8* origin;
    int pitch, width, height, border;
};

constexpr int SPARE_BORDER = 16;  // for words that are read whole

// One stage of one route. A launch takes that stage of every route, with a row of blocks for each.
struct Job {
    Plane plane;
    const Word* words;
    const Pattern* patterns;
    int pattern_count;  // 0 past the route's end
    int level;
    float floor;
    int kept;
    const float* needed;
    float* scores;  // of every pixel, at the first stage
    Candidate* list;
    u32* count;  // It goes on past the capacity, so that the host can make room and search again.
    u32 capacity;
    bool is_last;
};

// An arrival, which the GPU writes straight into the host's memory.
struct Report {
    int route, x, y;
    u32 counts[256];  // of the pixels under the best pattern's mask
    float scores[MOST_PATTERNS];
};

struct Reports {
    Report* list;
    u32* count;
    u32 capacity;
};

}  // namespace ead::templates::gpu
