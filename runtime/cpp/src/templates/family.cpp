#include "family.hpp"

#include <algorithm>
#include <cmath>
#include <cstring>

#include "../errors.hpp"
#include "../limits.hpp"

namespace ead::templates {
namespace {

constexpr double LEAST_NCC = 0.5;  // family.py has the same, to list thresholds where the core is not built.

void add_pattern(Bank& bank, const u8* pixels, const u8* mask, bool has_last_mask) {
    const auto [width, height] = bank.size;
    long long count = 0, sum = 0, squares = 0;
    int left = width, top = height, right = 0, bottom = 0;
    const int first = int(bank.words.size());
    for (int y = 0; y < height; ++y, pixels += width, mask += width)
        for (int x = 0; x < width;) {
            if (!mask[x]) {
                ++x;
                continue;
            }
            u8 values[4] = {}, counted[4] = {};
            Word& word = bank.words.emplace_back(Word{x - width / 2, y - height / 2, 0, 0});
            for (int byte = 0; byte < 4 && x < width; ++byte, ++x) {
                if (!mask[x]) continue;
                values[byte] = pixels[x], counted[byte] = 0xFF;
                ++count, sum += pixels[x], squares += pixels[x] * pixels[x];
                left = std::min(left, x), right = std::max(right, x + 1), top = std::min(top, y), bottom = y + 1;
            }
            std::memcpy(&word.pixels, values, 4);
            std::memcpy(&word.mask, counted, 4);
        }
    expect(count <= MAX_PATTERN_PIXELS && count * squares > sum * sum, "a template is flat or too large");
    const float weight = float(1 / std::sqrt(double(count * squares - sum * sum)));
    bank.patterns.push_back({first, int(bank.words.size()) - first, int(count), int(sum), weight, has_last_mask});
    bank.boxes.push_back({left - width / 2, top - height / 2, right - left, bottom - top});
}

}  // namespace

Channel channel_named(const std::string& name) {
    const std::string names[] = {"grey", "saturation", "red-green", "blue-yellow"};
    const auto found = std::find(names, names + CHANNELS, name);
    expect(found != names + CHANNELS, "there is no channel ", name);
    return Channel(found - names);
}

Bank::Bank(Channel in, int at, const Bytes& pixels, const Bytes& masks, double least_contrast, double shown)
    : channel(in), level(at), floor(float(least_contrast)), slack(shown), size{pixels.shape[2], pixels.shape[1]} {
    const int count = pixels.shape[0];
    expect(masks.shape == pixels.shape && count > 0 && count <= MOST_PATTERNS && size.width % 2 && size.height % 2,
           "a template's shape is not valid");
    const size_t area = size_t(size.width) * size.height;
    for (int index = 0; index < count; ++index) {
        const u8* mask = &masks.values[index * area];
        add_pattern(*this, &pixels.values[index * area], mask, index && std::equal(mask - area, mask, mask));
    }
}

double Template::least_limit() const { return std::atanh(1 - alpha * (1 - LEAST_NCC)); }

double Template::limit(const Tier& tier, size_t variant) const {
    return std::max(tier.usual[variant] + deviations * tier.spread, least_limit());
}

void check(const Template& given) {
    const auto is_control = [](u8 byte) { return byte < ' '; };
    expect(!given.name.empty() && std::none_of(given.name.begin(), given.name.end(), is_control),
           "a template has no printable name");
    for (const Tier& tier : given.tiers) {
        int coarser = tier.probes.level;
        for (const Bank& bank : tier.banks) {
            expect(bank.level <= coarser && bank.channel == tier.probes.channel &&
                       bank.patterns.size() == tier.angles.size() && tier.usual.size() == tier.angles.size(),
                   "a template's banks do not belong together");
            coarser = bank.level;
        }
    }
    const ProbeMatch& probe = given.probe_frame;
    const auto [height, width, channels] = probe.picture.shape;
    expect(!probe.zoom || (channels == 3 && double(height) * width * probe.zoom * probe.zoom <= MAX_FRAME_PIXELS),
           "a template's probe frame is not valid");
    expect(double(given.view.size.width) * given.view.size.height <= MAX_FRAME_PIXELS,
           "a template's view is too large");
}

}  // namespace ead::templates
