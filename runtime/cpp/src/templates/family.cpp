#include "family.hpp"

#include <algorithm>

#include "../limits.hpp"

namespace ead {
namespace {

constexpr double LEAST_NCC = 0.5;

Channel read_channel(const Field& given) {
    const std::vector<std::string> names = {"grey", "saturation", "red-green", "blue-yellow"};
    return Channel(std::find(names.begin(), names.end(), given.text()) - names.begin());
}

Pattern make_pattern(const cv::Mat1b& pixels, const cv::Mat1b& mask) {
    const auto widened = [](const cv::Mat& narrow) {
        cv::Mat1s wide = cv::Mat1s::zeros(narrow.rows, narrow.cols + 2);
        narrow.convertTo(wide.colRange(0, narrow.cols), CV_16S);
        return wide;
    };
    Pattern pattern{pixels, mask, {}, {}, widened(pixels), widened(mask)};
    long long count = 0, sum = 0, squares = 0;
    for (int y = 0; y < mask.rows; ++y)
        for (int x = 0; x < mask.cols; ++x) {
            if (mask(y, x) > 1 || (pixels(y, x) && !mask(y, x))) expect(false, "a template's masks are not valid");
            if (!mask(y, x)) continue;
            ++count, sum += pixels(y, x), squares += pixels(y, x) * pixels(y, x);
            pattern.box |= cv::Rect(x, y, 1, 1);
        }
    pattern.moments = {count, sum, count * squares - sum * sum};
    expect(count <= MAX_PATTERN_PIXELS && pattern.moments.spread > 0, "a template is flat or too large");
    return pattern;
}

}  // namespace

Bank::Bank(const Field& given)
    : channel(read_channel(given["channel"])),
      level(given["level"].as<int>()),
      floor(given["floor"].number()),
      slack(given["slack"].number()) {
    const cv::Mat pixels = given["pixels"].array(CV_8U), masks = given["masks"].array(CV_8U);
    const int height = given["pixels"].items()[1].as<int>();
    expect(pixels.cols * height % 2 && masks.size == pixels.size, "a template's shape is not valid");
    for (int top = 0; top < pixels.rows; top += height)
        patterns.push_back(make_pattern(pixels.rowRange(top, top + height), masks.rowRange(top, top + height)));
}

Tier::Tier(const Field& given, double deviations, double least_limit)
    : scale(given["scale"].number()),
      angles(given["angles"].as<std::vector<double>>()),
      limits(given["usual"].as<std::vector<double>>()),
      probes(given["probes"]),
      tail{given["tail"]["bright"].as<bool>(), given["tail"]["share"].number(), given["tail"]["length"].number()} {
    const double spread = given["spread"].number();
    for (double& limit : limits) limit = std::max(limit + deviations * spread, least_limit);
    for (const Field& each : given["banks"].items()) {
        const int coarser = banks.empty() ? probes.level : finest().level;
        const Bank& bank = banks.emplace_back(each);
        expect(bank.level <= coarser && bank.channel == probes.channel && bank.patterns.size() == angles.size() &&
                   limits.size() == angles.size() && probes.floor > 0,
               "a template's banks do not belong together");
    }
}

Template::Template(const Field& given)
    : name(given["name"].text()),
      bits(given["bits"].as<int>()),
      alpha(given["alpha"].number()),
      has_tinted_scene(given["has_tinted_scene"].as<bool>()),
      blank_light(given["blank_light"].pair()) {
    expect(!name.empty() && std::none_of(name.begin(), name.end(), [](unsigned char byte) { return byte < ' '; }),
           "a template has no printable name");
    const double deviations = given["deviations"].number();
    for (const Field& each : given["tiers"].items()) tiers.emplace_back(each, deviations, least_limit());
    const Field probe = given["probe_frame"];
    probe_frame = {probe["picture"].array(CV_8UC3), probe["zoom"].as<int>(), probe["similarity"].number(),
                   probe["place_xy"].pair()};
    expect(double(probe_frame.picture.total()) * probe_frame.zoom * probe_frame.zoom <= MAX_FRAME_PIXELS,
           "a template's probe frame is too large");
}

double Template::least_limit() const { return std::atanh(1 - alpha * (1 - LEAST_NCC)); }

}  // namespace ead
