#include "frames.hpp"

namespace ead {

FrameFormat::FrameFormat(const Field& given)
    : bits(given["bits"].as<int>()),
      scaled(given["scaled_wh"].size()),
      frame_(given["frame_wh"].size()),
      aspect_range_(given["aspect_range"].pair()),
      crop_(given["crop"].as<std::vector<double>>().data()),
      least_width_(given["least_width"].as<int>()),
      linear_up_to_(given["linear_up_to"].number()) {
    if (!given["roi"].is_null()) roi = given["roi"].array(CV_8U);
    expect(crop_[0] < crop_[2] && crop_[1] < crop_[3], "the crop is empty");
    expect(roi.empty() || roi.size() == scaled, "the ROI's size is not valid");
}

void FrameFormat::check_shape(cv::Size source) const {
    const auto refuse = [&](const std::string& before, const std::string& after) {
        fail(EDGE_AD_FRAME_ERROR, "the frame is ", source.width, " x ", source.height, ", ", before, frame_.width,
             " x ", frame_.height, after);
    };
    const double aspect = double(source.width) / source.height;
    if (aspect < aspect_range_[0] || aspect > aspect_range_[1]) refuse("a shape unlike the training frames' ", "");
    if (source.width < least_width_ || crop_box(source).empty())
        refuse("too small to show a defect: the model was fitted on ",
               joined(" and needs a width of at least ", least_width_));
}

cv::Rect FrameFormat::crop_box(cv::Size source) const {
    // Inwards, so that nothing outside gets in.
    const int left = cvCeil(crop_[0] * source.width - 1e-6), top = cvCeil(crop_[1] * source.height - 1e-6);
    return {left, top, cvFloor(crop_[2] * source.width + 1e-6) - left, cvFloor(crop_[3] * source.height + 1e-6) - top};
}

cv::Mat FrameFormat::scale(const Frame& frame) const {
    check_shape(frame.pixels.size());
    const cv::Mat cropped = to_8_bits(frame.pixels(crop_box(frame.pixels.size())), bits);
    return masked(to_bgr(resized(cropped, scaled, linear_up_to_), frame.is_rgb));
}

cv::Mat FrameFormat::masked(const cv::Mat& picture) const {
    if (roi.empty()) return picture;
    cv::Mat inside = cv::Mat::zeros(scaled, CV_8UC3);
    picture.copyTo(inside, roi);
    return inside;
}

void FrameFormat::clear_outside_roi(cv::Mat& source_map) const {
    if (!has_roi()) return;
    const cv::Rect crop = crop_box(source_map.size());
    cv::Mat inspected = cv::Mat::zeros(source_map.size(), CV_8U);
    if (roi.empty())
        inspected(crop) = 255;
    else
        cv::resize(roi, inspected(crop), crop.size());
    source_map.setTo(0, inspected <= 127);
}

}  // namespace ead
