// The coarse look of a good tile. It shows what the network is nearly blind to: no part, or one of the wrong colour.
#pragma once

#include "archive.hpp"
#include "pixels.hpp"

namespace ead {

constexpr int BLOCK_SIDE = 16;

struct Look {
    double gain = 1, presence = 0;
    cv::Mat3f tints;
};

class Appearance {
public:
    Appearance(const Field& given, cv::Size tile);

    // `cover` is 255 for each map pixel that wholly shows the frame, and empty if all do.
    Look compare(const cv::Mat& tile, const cv::Mat& cover) const;
    cv::Mat tint_scores(const Look& look) const;
    cv::Mat fill(const cv::Mat& tile, const cv::Mat& inside, double gain) const;
    bool is_bare_background(double level) const;

    double least_presence;

private:
    cv::Vec2d gain_range_;
    cv::Mat3f tint_limits_, blocks_;
    cv::Mat backdrop_;
};

}  // namespace ead
