// What a template holds: for each channel and scale, its variants at several levels of the frame's pyramid.
#pragma once

#include <array>
#include <string>
#include <vector>

#include "arithmetic.h"

namespace ead::templates {

struct Size {
    int width, height;
};

struct Box {
    int x, y, width, height;
};

// 8-bit mono or BGR pixels that the caller holds.
struct Picture {
    const u8* row(int y) const { return pixels + size_t(y) * stride; }

    const u8* pixels;
    int width, height, channels;
    size_t stride;
};

// An array of the model file.
struct Bytes {
    std::vector<u8> values;
    std::array<int, 3> shape;
};

Channel channel_named(const std::string& name);

// Masked patterns on one canvas of odd sides, whose centre pixel lies on the place that is scored.
struct Bank {
    Bank(Channel channel, int level, const Bytes& pixels, const Bytes& masks, double floor, double slack);
    int reach() const { return std::max(size.width, size.height) / 2 + 1; }  // also when tried a pixel aside

    Channel channel;
    int level;
    float floor;
    double slack;
    Size size;
    std::vector<Pattern> patterns;
    std::vector<Word> words;
    std::vector<Box> boxes;  // of each mask, from the place
};

struct Tail {
    bool bright;
    double share, length;
};

// The variants of one scale in one channel.
struct Tier {
    const Bank& finest() const { return banks.back(); }

    double scale;
    std::vector<double> angles, usual;
    double spread;
    Tail tail;
    Bank probes;
    std::vector<Bank> banks;
};

// A made-up frame, and the best that the search finds in it.
struct ProbeMatch {
    Bytes picture;
    int zoom;
    double similarity;
    std::array<double, 2> place;
};

// The frames in which a template can be found. docs/model-file.md explains the fields.
struct View {
    Size size;  // of no width, if any size is searched in its own pixels
    Size least;
    int most_width, step;
    std::array<double, 2> focus, edges;
    double detail, flat, uniform;
};

struct Template {
    // The strength above which a variant matches, and the least that it can be.
    double limit(const Tier& tier, size_t variant) const;
    double least_limit() const;

    std::string name;
    double alpha, deviations;
    bool has_tinted_scene;
    std::array<double, 2> blank_light;
    View view;
    std::vector<Tier> tiers;
    ProbeMatch probe_frame;
};

// What the fields must have in common; the manifest's schema checks each alone. It throws std::invalid_argument.
void check(const Template& given);

}  // namespace ead::templates
