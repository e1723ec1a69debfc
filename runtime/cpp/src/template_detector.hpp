// A model's templates, ready to judge frames. Beside a cascade they follow its bit depth, shape and ROI.
#pragma once

#include "frames.hpp"
#include "templates/search.hpp"
#include "verdict.hpp"

namespace ead {

class TemplateDetector {
public:
    TemplateDetector(const Field& manifest, const FrameFormat* frames, double threshold);

    void open(const std::string& asked, int threads, std::string& warnings);
    void verify() const;
    // Adds what it finds to the cascade's verdict, or to an empty one.
    void judge(const Frame& frame, templates::Engine& engine, bool exhaustive, Verdict& verdict) const;

    std::string backend;
    templates::EngineMaker make_engine;

private:
    // 8-bit mono or BGR, at the size that is searched.
    cv::Mat searched(const Frame& frame) const;

    std::vector<templates::Template> templates_;
    std::vector<templates::View> views_;       // none beside a cascade
    std::vector<templates::Route> routes_[2];  // from coarse to fine, and exhaustive
    const FrameFormat* frames_;
    double threshold_;
    int bits_ = 8, width_ = 0;
};

// A match's mark on the heatmap.
void raise_dome(cv::Mat1f under, double score);

}  // namespace ead
