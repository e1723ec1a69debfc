// What a template holds: for each channel and scale, its variants at several levels of the frame's pyramid.
#pragma once

#include "../manifest.hpp"

namespace ead {

constexpr int DARK_LEVEL = 16;

enum Channel { GREY, SATURATION, RED_GREEN, BLUE_YELLOW };  // in the order of kernels.cu

struct Moments {
    long long count, sum, spread;  // n, the sum of the pixels, and n squared times their variance
};

struct Pattern {
    cv::Mat1b pixels, mask;
    Moments moments;
    cv::Rect box;  // of the mask
    // Both again, with rows as long as those of a window that has a pixel more on every side.
    cv::Mat1s wide_pixels, wide_mask;
};

// Masked patterns on one canvas of odd sides, whose centre pixel lies on the place that is scored.
struct Bank {
    explicit Bank(const Field& given);
    cv::Size size() const { return patterns[0].pixels.size(); }

    Channel channel;
    int level;
    double floor, slack;
    std::vector<Pattern> patterns;
};

struct Tail {
    bool bright;
    double share, length;
};

// The variants of one scale in one channel.
struct Tier {
    Tier(const Field& given, double deviations, double least_limit);
    const Bank& finest() const { return banks.back(); }

    double scale;
    std::vector<double> angles;
    std::vector<double> limits;  // the strength above which each variant matches
    Bank probes;
    std::vector<Bank> banks;
    Tail tail;
};

struct ProbeMatch {
    cv::Mat picture;
    int zoom;
    double similarity;
    cv::Vec2d place;
};

struct Template {
    explicit Template(const Field& given);
    double least_limit() const;

    std::string name;
    int bits;
    double alpha;
    bool has_tinted_scene;
    cv::Vec2d blank_light;
    std::vector<Tier> tiers;
    ProbeMatch probe_frame;
};

inline int level_side(int side, int level) { return (side + (1 << level) - 1) >> level; }

}  // namespace ead
