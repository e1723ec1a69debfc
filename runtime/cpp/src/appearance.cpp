#include "appearance.hpp"

#include <algorithm>

namespace ead {
namespace {

constexpr float DARK_OFFSET = 16, SATURATED = 245;
constexpr double LEAST_BACKGROUND_GAIN = 0.6, MOST_BACKGROUND_GAIN = 1.4;

float sum_of(const cv::Vec3f& colour) { return colour[0] + colour[1] + colour[2]; }

float most_of(const cv::Vec3f& colour) { return std::max({colour[0], colour[1], colour[2]}); }

}  // namespace

Appearance::Appearance(const Field& given, cv::Size tile)
    : least_presence(given["least_presence"].number(-1, 1)),
      gain_range_(given["gain_range"].range(1e-30, 255)),
      tint_limits_(given["tint_limits"].array(tile / BLOCK_SIDE, CV_32FC3, "tint_limits")) {
    expect(cv::checkRange(tint_limits_, true, nullptr, 1e-30), "tint_limits must be positive");
    const cv::Mat backdrop = given["backdrop"].array(tile / MAP_STRIDE, CV_8UC3, "backdrop");
    resized(backdrop, tint_limits_.size()).convertTo(blocks_, CV_32F);
    cv::resize(backdrop, backdrop_, tile);
}

Look Appearance::compare(const cv::Mat& tile, const cv::Mat& cover) const {
    cv::Mat3f found;
    resized(tile, blocks_.size()).convertTo(found, CV_32F);
    const cv::Mat1b whole = cover.empty() ? cv::Mat(cv::Mat1b(found.size(), 255)) : resized(cover, found.size()) == 255;
    Look look{1, 0, cv::Mat3f(found.size(), cv::Vec3f())};
    if (cv::countNonZero(whole) < 2) return look;
    std::vector<int> counted;
    std::vector<double> gains;
    for (int block = 0; block < int(whole.total()); ++block) {
        if (!whole(block)) continue;
        counted.push_back(block);
        if (sum_of(blocks_(block)) > 3 * DARK_OFFSET && most_of(blocks_(block)) < SATURATED)
            gains.push_back(sum_of(found(block)) / sum_of(blocks_(block)));
    }
    look.gain = std::clamp(gains.empty() ? 1.0 : double(float(quantile(gains, 0.5))), gain_range_[0], gain_range_[1]);
    const cv::Scalar found_mean = cv::mean(found, whole), usual_mean = cv::mean(blocks_, whole);
    double shared = 0, found_energy = 0, usual_energy = 0;
    for (int block : counted)
        for (int channel = 0; channel < 3; ++channel) {
            const float here = found(block)[channel], usual = blocks_(block)[channel];
            // What is saturated in both may be far brighter than white, and stay white in a dimmer light.
            if (std::min(here, usual) < SATURATED)
                look.tints(block)[channel] =
                    std::log((here + DARK_OFFSET) / (std::min(float(look.gain) * usual, 255.f) + DARK_OFFSET));
            const double a = here - found_mean[channel], b = usual - usual_mean[channel];
            shared += a * b, found_energy += a * a, usual_energy += b * b;
        }
    look.presence = shared / std::max(std::sqrt(found_energy * usual_energy), 1e-6);
    cv::blur(look.tints.clone(), look.tints, {3, 3});
    return look;
}

cv::Mat Appearance::tint_scores(const Look& look) const {
    const cv::Mat3f shares = cv::Mat(cv::abs(look.tints) / tint_limits_);
    cv::Mat1f scores(shares.size());
    std::transform(shares.begin(), shares.end(), scores.begin(), most_of);
    return scores;
}

cv::Mat Appearance::fill(const cv::Mat& tile, const cv::Mat& inside, double gain) const {
    cv::Mat filled;
    cv::convertScaleAbs(backdrop_, filled, gain);
    tile.copyTo(filled, inside);
    return filled;
}

bool Appearance::is_bare_background(double level) const {
    std::vector<double> rim;
    for (const cv::Mat3f& side :
         {blocks_.row(0), blocks_.row(blocks_.rows - 1), blocks_.col(0), blocks_.col(blocks_.cols - 1)})
        for (const cv::Vec3f& block : side) rim.push_back(sum_of(block) / 3);
    const double gain = level / std::max(quantile(rim, 0.5), 1.0);
    return least_presence > 0 && level > DARK_OFFSET && LEAST_BACKGROUND_GAIN <= gain && gain <= MOST_BACKGROUND_GAIN;
}

}  // namespace ead
