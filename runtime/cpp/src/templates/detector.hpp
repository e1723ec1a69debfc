// A model's templates, ready to judge frames. Beside a cascade they follow its bit depth, shape and ROI.
#pragma once

#include "../frames.hpp"
#include "../placement.hpp"
#include "search.hpp"

namespace ead {

constexpr double BLANK_SCORE = 2;  // times the threshold

class Detector {
public:
    Detector(const Field& manifest, const FrameFormat* frames);

    void open(const std::string& asked, std::string& warnings);
    void verify() const;

    // 8-bit mono or BGR, at the size that is searched.
    cv::Mat picture(const Frame& frame) const;
    bool is_blank(const cv::Mat& picture) const;
    // The matches or, if there is none, the best candidate.
    std::vector<Region> find(const cv::Mat& picture, cv::Size source, Engine& engine, double threshold,
                             bool exhaustive) const;

    std::string backend;
    EngineMaker make_engine;

private:
    void check_colour(const cv::Mat& picture) const;

    std::vector<Template> templates_;
    const FrameFormat* frames_;
    int bits_ = 8, width_ = 0;
    cv::Vec2d blank_light_;
};

}  // namespace ead
