// Bit depth, channels, size and sampling, as pixels.py has them.
#pragma once

#include <opencv2/core.hpp>
#include <opencv2/imgproc.hpp>
#include <vector>

#include "edge_ad.h"

namespace ead {

constexpr int MAP_STRIDE = 4;

// The caller's pixels, not copied.
struct Frame {
    cv::Mat pixels;
    bool is_rgb = false;
};

// Where to sample an image. In fixed point every version of OpenCV gives the same.
struct Places {
    Places(const cv::Mat& xy, bool fixed_point);
    cv::Mat sample(const cv::Mat& image) const;

    cv::Mat first, second;
};

Frame checked_frame(const void* pixels, int width, int height, size_t stride, edge_ad_format format);

// These may return their argument itself, so their results are never written to.
cv::Mat to_8_bits(const cv::Mat& image, int bits);
cv::Mat to_bgr(const cv::Mat& image, bool is_rgb = false);
cv::Mat resized(cv::Mat image, cv::Size size, bool quickly = false);

bool can_halve(cv::Size from, cv::Size to);
cv::Matx33d resize_matrix(cv::Size from, cv::Size to);
cv::Mat mesh(const std::vector<double>& x, const std::vector<double>& y);
cv::Mat transformed(const cv::Mat& xy, const cv::Matx33d& matrix);
cv::Mat as_weights(const cv::Mat& mask);  // 1 where it is 255, 0 where it is 0
double highest(const cv::Mat& values);
double quantile(std::vector<double> values, double share);

}  // namespace ead
