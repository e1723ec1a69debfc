#include "pixels.hpp"

#include <algorithm>
#include <climits>

#include "errors.hpp"
#include "limits.hpp"

namespace ead {

Frame checked_frame(const void* pixels, int width, int height, size_t stride, edge_ad_format format) {
    constexpr int TYPES[] = {CV_8UC1, CV_16UC1, CV_8UC3, CV_8UC3, CV_8UC4, CV_16UC3};
    if (format < EDGE_AD_MONO8 || format > EDGE_AD_BGR16)
        fail(EDGE_AD_FRAME_ERROR, "there is no pixel format ", format);
    if (!pixels) fail(EDGE_AD_FRAME_ERROR, "the frame's pointer is null");
    if (width < 1 || height < 1) fail(EDGE_AD_FRAME_ERROR, "the frame is empty: ", width, " x ", height);
    if (width > MAX_FRAME_PIXELS / height)
        fail(EDGE_AD_FRAME_ERROR, "the frame is too large: ", width, " x ", height, ", the limit is 100 megapixels");
    const int type = TYPES[format - EDGE_AD_MONO8];
    const size_t least = size_t(width) * CV_ELEM_SIZE(type), most = INT_MAX / height;  // OpenCV counts some in ints.
    if (stride < least || stride > most)
        fail(EDGE_AD_FRAME_ERROR, "expected a stride of ", least, " to ", most, " bytes, got ", ptrdiff_t(stride));
    if ((reinterpret_cast<uintptr_t>(pixels) | stride) % CV_ELEM_SIZE1(type))
        fail(EDGE_AD_FRAME_ERROR, "a 16-bit frame needs an even address and stride");
    return {cv::Mat(height, width, type, const_cast<void*>(pixels), stride), format == EDGE_AD_RGB8};
}

cv::Mat to_8_bits(const cv::Mat& image, int bits) {
    if (image.depth() == CV_8U) return image;
    const double step = std::ldexp(1.0, 8 - bits);
    cv::Mat narrow;
    cv::convertScaleAbs(image, narrow, step, (step - 1) / 2);  // The offset turns rounding into a floor.
    return narrow;
}

cv::Mat to_bgr(const cv::Mat& image, bool is_rgb) {
    if (image.channels() == 3 && !is_rgb) return image;
    cv::Mat bgr;
    cv::cvtColor(image, bgr,
                 is_rgb                  ? cv::COLOR_RGB2BGR
                 : image.channels() == 1 ? cv::COLOR_GRAY2BGR
                                         : cv::COLOR_BGRA2BGR);
    return bgr;
}

cv::Mat resized(cv::Mat image, cv::Size size, double linear_up_to) {
    // A filter would read past a crop's edge into the frame.
    if (image.size() == size) return image.isContinuous() && !image.isSubmatrix() ? image : image.clone();
    const auto to = [&](cv::Size next, int method) {
        cv::Mat made;
        cv::resize(image, made, next, 0, 0, method);
        return made;
    };
    const bool has_spare_detail = image.cols >= 2 * size.width && image.rows >= 2 * size.height;
    while (image.cols % 2 == 0 && image.rows % 2 == 0 && image.cols >= 3 * size.width && image.rows >= 3 * size.height)
        image = to(image.size() / 2, cv::INTER_AREA);
    const double across = double(image.cols) / size.width, down = double(image.rows) / size.height;
    if (has_spare_detail && std::max(across, down) <= linear_up_to && image.size() != size * 2)
        image = to(size * 2, cv::INTER_LINEAR);
    return to(size, across < 1 && down < 1 ? cv::INTER_CUBIC : cv::INTER_AREA);
}

cv::Mat remapped(const cv::Mat& image, const cv::Mat& places) {
    cv::Mat whole, fraction, found;
    cv::convertMaps(places, cv::noArray(), whole, fraction, CV_16SC2);
    cv::remap(image, found, whole, fraction, cv::INTER_LINEAR, cv::BORDER_REPLICATE);
    return found;
}

double highest(const cv::Mat& values) {
    double most = 0;
    cv::minMaxLoc(values, nullptr, &most);
    return most;
}

}  // namespace ead
