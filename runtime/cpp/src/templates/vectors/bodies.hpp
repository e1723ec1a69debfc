// The loops, written once. Nothing here may come from the C++ library or have external linkage: the linker would share
// it with processors that lack the instructions.
//
// `Vector` is lanes of 32 bits with + and &. `Dot::add(sums, a, b)` adds to each lane the products of its four bytes.
// Where that instruction takes one side as signed, Dot::BIAS is what it subtracts from each byte of `b`.
#pragma once

#include <string.h>

#include "loops.hpp"

namespace ead::templates {
namespace {

template <class Vector>
Vector loaded(const u8* bytes) {
    Vector vector;
    memcpy(&vector, bytes, sizeof vector);
    return vector;
}

template <class Vector>
u32 lane_sum(Vector vector) {
    u32 lanes[sizeof(Vector) / 4], sum = 0;
    memcpy(lanes, &vector, sizeof lanes);
    for (u32 lane : lanes) sum += lane;
    return sum;
}

template <class Dot, class Vector>
struct Accumulated {
    Vector product = {}, total = {}, energy = {};

    template <bool HasWindow = true>
    void add(Vector window, Vector pixels, Vector mask) {
        const Vector seen = window & mask;
        product = Dot::add(product, seen, pixels);
        if (HasWindow) total = Dot::add_bytes(total, seen), energy = Dot::add(energy, seen, seen);
    }
};

template <Channel Wanted, int Channels>
void convert(const u8* __restrict pixels, int width, u8* __restrict values) {
    for (ptrdiff_t x = 0; x < width; ++x) {
        const u8* pixel = pixels + Channels * x;
        values[x] = channel_value(Wanted, pixel[0], pixel[Channels / 2], pixel[Channels - 1]);
    }
}

void to_channel(const u8* pixels, int channels, Channel channel, int width, u8* values) {
    if (channels == 1 && channel == GREY)
        memcpy(values, pixels, width);
    else if (channels == 1)
        memset(values, channel_value(channel, 0, 0, 0), width);
    else
        (channel == GREY         ? convert<GREY, 3>
         : channel == SATURATION ? convert<SATURATION, 3>
         : channel == RED_GREEN  ? convert<RED_GREEN, 3>
                                 : convert<BLUE_YELLOW, 3>)(pixels, width, values);
}

template <int Step>
void smooth_across(const unsigned short* __restrict sums, int count, u8* __restrict smoothed) {
    for (ptrdiff_t x = 0; x < count; ++x) {
        const unsigned short* at = sums + Step * x;
        smoothed[x] = u8((unsigned short)(binomial(at[0], at[1], at[2], at[3], at[4]) + 128) >> 8);
    }
}

void smooth(const u8* const* rows, int width, int step, unsigned short* __restrict sums, u8* smoothed) {
    const u8 *a = rows[0], *b = rows[1], *c = rows[2], *d = rows[3], *e = rows[4];
    for (ptrdiff_t x = 0; x < width; ++x) sums[x + 2] = (unsigned short)binomial(a[x], b[x], c[x], d[x], e[x]);
    sums[0] = sums[1] = sums[2];
    sums[width + 2] = sums[width + 3] = sums[width + 1];
    (step == 1 ? smooth_across<1> : smooth_across<2>)(sums, (width + step - 1) / step, smoothed);
}

// A vector's lanes hold every fourth place, so four of them, a byte apart, hold as many places as one has bytes.
template <class Dot, class Vector>
struct Block {
    static constexpr int PLACES = sizeof(Vector), LANES = PLACES / 4;

    // Patterns that share a mask share the window's sums.
    template <bool HasWindow>
    void sum(const u8* first, ptrdiff_t pitch, const Word* words, int count) {
        constexpr int TOGETHER = HasWindow && Dot::REGISTERS < 32 ? 2 : 4;
        for (int start = 0; start < 4; start += TOGETHER) {
            Accumulated<Dot, Vector> sums[TOGETHER];
            for (const Word* word = words; word < words + count; ++word) {
                const u8* window = first + word->y * pitch + word->x + start;
                const Vector pixels = Vector{} + word->pixels, mask = Vector{} + word->mask;
                for (int shift = 0; shift < TOGETHER; ++shift)
                    sums[shift].template add<HasWindow>(loaded<Vector>(window + shift), pixels, mask);
            }
            for (int shift = 0; shift < TOGETHER; ++shift) {
                const int at = LANES * (start + shift);
                const Accumulated<Dot, Vector> each = sums[shift];
                memcpy(products + at, &each.product, PLACES);
                if (HasWindow) memcpy(totals + at, &each.total, PLACES), memcpy(energies + at, &each.energy, PLACES);
            }
        }
    }

    void score(const u8* first, ptrdiff_t pitch, const Words& bank, float* scores) {
        for (float& each : best) each = -2;
        for (int index = 0; index < bank.count; ++index) {
            const Pattern pattern = bank.patterns[index];
            if (pattern.has_last_mask) {
                sum<false>(first, pitch, bank.words + pattern.first_word, pattern.words);
            } else {
                sum<true>(first, pitch, bank.words + pattern.first_word, pattern.words);
                for (int at = 0; at < PLACES; ++at)
                    weights[at] =
                        window_weight<double>(totals[at], energies[at] + Dot::BIAS * totals[at], pattern, bank.floor);
            }
            for (int at = 0; at < PLACES; ++at) {
                const float found =
                    ncc<double>(products[at] + Dot::BIAS * totals[at], totals[at], weights[at], pattern);
                best[at] = found > best[at] ? found : best[at];
            }
        }
        for (int lane = 0; lane < LANES; ++lane)
            for (int shift = 0; shift < 4; ++shift) scores[4 * lane + shift] = best[LANES * shift + lane];
    }

    alignas(Vector) u32 products[PLACES], totals[PLACES], energies[PLACES];
    alignas(Vector) float weights[PLACES], best[PLACES];
};

template <class Dot, class Vector>
void dense(const u8* row, ptrdiff_t pitch, int width, const Words& bank, float* scores) {
    Block<Dot, Vector> block = {};
    for (int x = 0; x < width; x += block.PLACES) block.score(row + x, pitch, bank, scores + x);
}

template <class Dot, class Vector>
int compare(const u8* window, int pitch, const Pieces& pieces, const Pattern& pattern, float floor, float& score) {
    Sums found[STEPS];
    for (int down = 0; down < 3; ++down, window += pitch) {
        Accumulated<Dot, Vector> sums[3];
        const u8* bytes = pieces.bytes;
        for (int piece = 0; piece < pieces.count; ++piece, bytes += 2 * sizeof(Vector)) {
            const Vector pixels = loaded<Vector>(bytes), mask = loaded<Vector>(bytes + sizeof(Vector));
            for (int across = 0; across < 3; ++across)
                sums[across].add(loaded<Vector>(window + pieces.offsets[piece] + across), pixels, mask);
        }
        for (int across = 0; across < 3; ++across) {
            const u32 total = lane_sum(sums[across].total), bias = Dot::BIAS * total;
            found[3 * down + across] = {lane_sum(sums[across].product) + bias, total,
                                        lane_sum(sums[across].energy) + bias};
        }
    }
    return best_step<double>(found, pattern, floor, score);
}

template <class Dot, class Vector>
constexpr Loops loops_of(const char* name) {
    return {name, sizeof(Vector), to_channel, smooth, dense<Dot, Vector>, compare<Dot, Vector>};
}

}  // namespace
}  // namespace ead::templates
