// Which frames a model takes, and how it scales them.
#pragma once

#include "manifest.hpp"
#include "pixels.hpp"

namespace ead {

class FrameFormat {
public:
    explicit FrameFormat(const Field& given);

    void check_shape(cv::Size source) const;
    cv::Rect crop_box(cv::Size source) const;
    bool has_roi() const { return !roi.empty() || crop_ != cv::Vec4d(0, 0, 1, 1); }

    // 8-bit BGR of the scaled size, black outside the region of interest.
    cv::Mat scale(const Frame& frame) const;
    cv::Mat masked(const cv::Mat& picture) const;
    void clear_outside_roi(cv::Mat& source_map) const;

    int bits;
    cv::Size scaled;
    cv::Mat roi;

private:
    cv::Size frame_;
    cv::Vec2d aspect_range_;
    cv::Vec4d crop_;
    int least_width_;
    double linear_up_to_;
};

}  // namespace ead
