// Bit depth, channels, size and sampling, as pixels.py has them.
#pragma once

#include <opencv2/core.hpp>
#include <opencv2/imgproc.hpp>

#include "edge_ad.h"

namespace ead {

// The caller's pixels, not copied.
struct Frame {
    cv::Mat pixels;
    bool is_rgb = false;
};

Frame checked_frame(const void* pixels, int width, int height, size_t stride, edge_ad_format format);

// These may return their argument itself, so their results are never written to.
cv::Mat to_8_bits(const cv::Mat& image, int bits);
cv::Mat to_bgr(const cv::Mat& image, bool is_rgb = false);
cv::Mat resized(cv::Mat image, cv::Size size, double linear_up_to = 0);
// The image at each place, or at the nearest one on it. In fixed point every version of OpenCV gives the same.
cv::Mat remapped(const cv::Mat& image, const cv::Mat& places);

double highest(const cv::Mat& values);

}  // namespace ead
