// Turn a frame into the network's tile, with the mask of what counts and the way back to the frame's pixels.
#pragma once

#include <optional>

#include "alignment.hpp"
#include "appearance.hpp"

namespace ead {

// One frame as the network takes it.
struct View {
    cv::Mat tile, mask;
    cv::Mat overview;  // the scaled frame, or its half if locating and the test for a blank frame both need that
    std::optional<Match> match;
    std::optional<Look> look;
};

class Preparation {
public:
    explicit Preparation(const Field& given);

    void check_shape(cv::Size source) const;
    cv::Rect crop_box(cv::Size source) const;
    bool has_roi() const { return !roi.empty() || crop_ != cv::Vec4d(0, 0, 1, 1); }

    cv::Mat scale(const Frame& frame) const;
    View view(const cv::Mat& scaled) const;
    // "blank", "missing", "pose", or null: what is wrong with the frame as a whole, whatever the cascade makes of it.
    const char* fault(const cv::Mat& scaled, const View& view) const;
    Placement placement(const std::optional<Match>& match, cv::Size source) const;
    void clear_outside_roi(cv::Mat& source_map) const;

    int bits;
    cv::Size tile;
    cv::Mat roi;
    std::optional<Alignment> alignment;
    std::optional<Appearance> appearance;

private:
    bool is_blank(const cv::Mat& overview) const;
    double contrast(const cv::Mat& image) const;
    cv::Mat mirrored(const cv::Mat& scaled, int border = cv::BORDER_REFLECT_101) const;
    cv::Point offset() const;

    cv::Size frame_, scaled_, contrast_size_;
    cv::Vec2d aspect_range_;
    cv::Vec4d crop_{0, 0, 1, 1};
    double blank_contrast_;
    bool is_mirrored_, quick_resize_;
    Canvas canvas_;
    cv::Mat grid_, weights_, contrast_inside_, contrast_spread_;
};

}  // namespace ead
