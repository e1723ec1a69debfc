#include "density.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace ead::templates {
namespace {

constexpr double BANDWIDTH = 1;  // of the Gaussian kernel, in grey levels
constexpr int TAPS = 9;
constexpr double START_SHARE = 0.01;  // A Gaussian's curve has no start, so a tail starts at this share of its end.
constexpr double STEEPNESS = 0.5;     // s at the example's own tail; the paper's C is this times that tail's length

const std::array<double, TAPS> GAUSSIAN = [] {
    std::array<double, TAPS> taps;
    for (int tap = 0; tap < TAPS; ++tap) taps[tap] = std::exp(-std::pow((tap - TAPS / 2) / BANDWIDTH, 2) / 2);
    const double sum = std::accumulate(taps.begin(), taps.end(), 0.0);
    for (double& tap : taps) tap /= sum;
    return taps;
}();

}  // namespace

double tail_length(const u32* counts, bool bright, double share) {
    std::array<double, 256 + TAPS> curve = {};
    double sum = 0;
    for (int level = 0; level < 256; ++level) {
        sum += double(level) * counts[level];
        for (int tap = 0; counts[level] && tap < TAPS; ++tap)
            curve[(bright ? 255 - level : level) + 1 + tap] += GAUSSIAN[tap] * counts[level];
    }
    std::partial_sum(curve.begin(), curve.end(), curve.begin());
    const double total = curve.back();
    const auto level_at = [&](double count) {
        const auto after = std::lower_bound(curve.begin() + 1, curve.end() - 1, count);
        return double(after - curve.begin()) - (after[0] - count) / (after[0] - after[-1]);
    };
    return (level_at(share * total) - level_at(START_SHARE * share * total)) / (sum / total + DARK_LEVEL);
}

double density_score(const u32* counts, const Tail& tail) {
    const double slope = STEEPNESS * tail.length / tail_length(counts, tail.bright, tail.share);
    return std::min((1 + std::exp(STEEPNESS)) / (1 + std::exp(std::min(slope, 50.0))), 1.0);
}

}  // namespace ead::templates
