// The sums' arithmetic, which the CPU and the GPU share so that they agree to the last bit. NVRTC has no headers.
#pragma once

#ifdef __CUDACC__
#define EAD_SHARED __device__ inline
#else
#include <math.h>
// Static, or the linker could keep a copy that was compiled for a newer processor.
#define EAD_SHARED static inline
#endif

namespace ead::templates {

using u8 = unsigned char;
using u32 = unsigned int;
using u64 = unsigned long long;

constexpr int DARK_LEVEL =
    16;  // Contrast is a deviation over the mean plus this, so that noise in the black has little.
constexpr float LEAST_PEAK = 0.02f;
constexpr int STEPS = 9;  // the places within a pixel, row by row
constexpr int MOST_PATTERNS = 256;
constexpr float RANK_STEPS = 1 << 22;  // for a score of 1

enum Channel { GREY, SATURATION, RED_GREEN, BLUE_YELLOW, CHANNELS };

// Four pixels of a pattern's row. A pattern is a list of these, so the empty part of its canvas costs nothing.
struct alignas(16) Word {
    int x, y;  // from the place that is scored
    u32 pixels;
    u32 mask;  // 0xFF for each byte that counts
};

struct Pattern {
    int first_word, words;
    int count, sum;  // of its pixels
    float weight;    // 1 over its deviation times the count
    bool has_last_mask;
};

// Of a window under a pattern's mask. They are exact for masks of up to 65,536 pixels.
struct Sums {
    u32 product, total, energy;
};

// Where matches count: a box, in it a mask that is stretched to fit, or with no width everywhere.
struct Area {
    int x, y, width, height;
    const u8* mask;
    int mask_width, mask_height;
};

enum Prospect { OUTSIDE, WEAK, MAY_MATCH };

struct alignas(16) Candidate {
    int x, y;  // at its stage's level
    float score;
    Prospect prospect;
};

EAD_SHARED int clamped(int value, int size) { return value < 0 ? 0 : value < size ? value : size - 1; }

EAD_SHARED int level_side(int side, int level) { return (side + (1 << level) - 1) >> level; }

EAD_SHARED u8 channel_value(Channel channel, u8 blue, u8 green, u8 red) {
    if (channel == GREY) return u8((3735 * blue + 19235 * green + 9798 * red + 16384) >> 15);
    if (channel == RED_GREEN) return u8((red + 255 - green) >> 1);
    if (channel == BLUE_YELLOW) return u8((2 * blue + 510 - green - red) >> 2);
    const u8 high = blue > green ? blue : green, low = blue < green ? blue : green;
    return u8((high > red ? high : red) - (low < red ? low : red));
}

EAD_SHARED int binomial(int a, int b, int c, int d, int e) { return a + e + 4 * (b + d) + 6 * c; }

// `Wide` is double or long long, whichever is faster. Both hold these products exactly, so a flat window scores 0.
template <class Wide>
EAD_SHARED float window_weight(u32 total, u32 energy, const Pattern& pattern, float floor) {
    const float deviation = sqrtf(float(Wide(pattern.count) * Wide(energy) - Wide(int(total)) * Wide(int(total))));
    const float least = floor * float(int(total) + DARK_LEVEL * pattern.count);
    const float used = deviation > least ? deviation : least;
    return 1 / (used > 1 ? used : 1);
}

template <class Wide>
EAD_SHARED float ncc(u32 product, u32 total, float weight, const Pattern& pattern) {
    return float(Wide(pattern.count) * Wide(product) - Wide(int(total)) * Wide(pattern.sum)) * weight * pattern.weight;
}

// The first of the best steps, and its score.
template <class Wide>
EAD_SHARED int best_step(const Sums* sums, const Pattern& pattern, float floor, float& score) {
    float scores[STEPS];
    for (int step = 0; step < STEPS; ++step) {
        const float weight = window_weight<Wide>(sums[step].total, sums[step].energy, pattern, floor);
        scores[step] = ncc<Wide>(sums[step].product, sums[step].total, weight, pattern);
    }
    int best = 0;
    score = scores[0];
    for (int step = 1; step < STEPS; ++step)
        if (scores[step] > score) best = step, score = scores[step];
    return best;
}

// A coarse place may be a pixel off, so it is inspected if any step from it is.
EAD_SHARED bool is_inspected(const Area& area, int x, int y, int level) {
    if (!area.width) return true;
    for (int step = 0; step < STEPS; ++step) {
        const long long across = (x + step % 3 - 1) * (1LL << level) - area.x;
        const long long down = (y + step / 3 - 1) * (1LL << level) - area.y;
        if (across < 0 || across >= area.width || down < 0 || down >= area.height) continue;
        if (!area.mask) return true;
        if (area.mask[down * area.mask_height / area.height * area.mask_width + across * area.mask_width / area.width])
            return true;
    }
    return false;
}

// Steps to where the best pattern scored, and returns that pattern. `needed` is each one's least hopeful score.
EAD_SHARED int climb(Candidate& candidate, const float* scores, const int* steps, const float* needed, int patterns,
                     int width, int height, int level, const Area& area) {
    int best = 0;
    bool may_match = false;
    for (int pattern = 0; pattern < patterns; ++pattern) {
        if (scores[pattern] > scores[best]) best = pattern;
        may_match |= scores[pattern] >= needed[pattern];
    }
    const int x = clamped(candidate.x + steps[best] % 3 - 1, width),
              y = clamped(candidate.y + steps[best] / 3 - 1, height);
    candidate = {x, y, scores[best], !is_inspected(area, x, y, level) ? OUTSIDE : may_match ? MAY_MATCH : WEAK};
    return best;
}

// By score and then by place, so that the order in which candidates were found does not matter. Never 0.
EAD_SHARED u64 rank(const Candidate& candidate, int width) {
    return u64((candidate.score + 2) * RANK_STEPS) << 32 | u32(candidate.y * width + candidate.x);
}

// No candidate of this rank or above scores lower.
EAD_SHARED float least_score(u64 rank) { return (float(rank >> 32) - 1) / RANK_STEPS - 2; }

}  // namespace ead::templates
