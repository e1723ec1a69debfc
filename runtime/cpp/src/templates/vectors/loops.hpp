// The CPU's inner loops. Each file beside this one compiles them for one set of vector instructions.
#pragma once

#include <stddef.h>

#include "../arithmetic.h"

namespace ead::templates {

// A bank's arrays.
struct Words {
    const Word* words;
    const Pattern* patterns;
    int count;
    float floor;
};

// A pattern in pieces of one vector, each with its place in a window whose rows follow one another.
struct Pieces {
    const int* offsets;
    const u8* bytes;  // the pixels and then the mask, piece after piece
    int count;
};

constexpr int MOST_VECTOR_BYTES = 64;

struct Loops {
    const char* name;
    int vector_bytes;
    void (*to_channel)(const u8* pixels, int channels, Channel channel, int width, u8* values);
    // One row of the 5 x 5 binomial filter, at every `step`th pixel. `sums` has room for 4 more than `width`.
    void (*smooth)(const u8* const* rows, int width, int step, unsigned short* sums, u8* smoothed);
    // The best pattern's NCC along a row. It reads and writes up to a vector's bytes more than `width` places.
    void (*dense)(const u8* row, ptrdiff_t pitch, int width, const Words& bank, float* scores);
    // `best_step` in a window that has a pixel more than the canvas on every side.
    int (*compare)(const u8* window, int pitch, const Pieces& pieces, const Pattern& pattern, float floor,
                   float& score);
};

extern const Loops PLAIN, SSE2, AVX2, AVX_VNNI, AVX512_VNNI, NEON, NEON_DOT;

}  // namespace ead::templates
