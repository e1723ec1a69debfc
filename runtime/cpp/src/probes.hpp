// The self-check: run a model's probe frames through every step, and compare each graph's answer.
#pragma once

#include "driver.hpp"
#include "frames.hpp"

namespace ead {

struct ProbeFrame {
    ProbeFrame(const Field& given, const Program& program);
    void check(const Network& network, const FrameFormat& frames) const;

    cv::Mat picture;
    Limits limits;
    cv::Mat1f expected, scales;  // a row for each checked output
};

}  // namespace ead
