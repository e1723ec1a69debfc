#include "pixels.hpp"

#include <algorithm>
#include <climits>

#include "errors.hpp"
#include "limits.hpp"

namespace ead {

constexpr double MOST_QUICK_RATIO = 2.5;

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

cv::Mat resized(cv::Mat image, cv::Size size, bool quickly) {
    // A filter would read past a crop's edge into the frame.
    if (image.size() == size) return image.isContinuous() && !image.isSubmatrix() ? image : image.clone();
    const auto to = [&](cv::Size next, int method) {
        cv::Mat made;
        cv::resize(image, made, next, 0, 0, method);
        return made;
    };
    quickly = quickly && image.cols >= 2 * size.width && image.rows >= 2 * size.height;
    while (can_halve(image.size(), size)) image = to(image.size() / 2, cv::INTER_AREA);
    const double across = double(image.cols) / size.width, down = double(image.rows) / size.height;
    if (quickly && std::max(across, down) <= MOST_QUICK_RATIO && image.size() != size * 2)
        image = to(size * 2, cv::INTER_LINEAR);
    return to(size, across < 1 && down < 1 ? cv::INTER_CUBIC : cv::INTER_AREA);
}

bool can_halve(cv::Size from, cv::Size to) {
    return from.width % 2 == 0 && from.height % 2 == 0 && from.width >= 3 * to.width && from.height >= 3 * to.height;
}

cv::Matx33d resize_matrix(cv::Size from, cv::Size to) {
    const double x = double(to.width) / from.width, y = double(to.height) / from.height;
    return {x, 0, (x - 1) / 2, 0, y, (y - 1) / 2, 0, 0, 1};
}

cv::Mat mesh(const std::vector<double>& x, const std::vector<double>& y) {
    cv::Mat2f grid(int(y.size()), int(x.size()));
    for (int row = 0; row < grid.rows; ++row)
        for (int column = 0; column < grid.cols; ++column) grid(row, column) = {float(x[column]), float(y[row])};
    return grid;
}

cv::Mat transformed(const cv::Mat& xy, const cv::Matx33d& matrix) {
    cv::Mat moved;
    cv::transform(xy, moved, cv::Matx23d(matrix.val));
    return moved;
}

Places::Places(const cv::Mat& xy, bool fixed_point) {
    if (fixed_point)
        cv::convertMaps(xy, cv::noArray(), first, second, CV_16SC2);
    else
        first = xy;
}

cv::Mat Places::sample(const cv::Mat& image) const {
    cv::Mat found;
    cv::remap(image, found, first, second, cv::INTER_LINEAR, cv::BORDER_REPLICATE);
    return found;
}

cv::Mat as_weights(const cv::Mat& mask) {
    cv::Mat weights;
    cv::Mat(mask & 1).convertTo(weights, CV_32F);
    return weights;
}

double highest(const cv::Mat& values) {
    double most = 0;
    cv::minMaxLoc(values, nullptr, &most);
    return most;
}

double quantile(std::vector<double> values, double share) {
    const double place = share * double(values.size() - 1);
    const auto below = values.begin() + ptrdiff_t(place);
    std::nth_element(values.begin(), below, values.end());
    const double above = below + 1 == values.end() ? *below : *std::min_element(below + 1, values.end());
    return *below + (above - *below) * (place - std::floor(place));
}

}  // namespace ead
