#include "view.hpp"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <numeric>

#include "../errors.hpp"
#include "../limits.hpp"

namespace ead::templates {
namespace {

constexpr int SAMPLES = 64;  // along each side
constexpr int LINES = 24, STRETCHES = 16;
constexpr double FULL_CONTRAST = 0.15;  // of a stretch's range over the picture's mean
constexpr double ONE_LEVEL = 0.06;      // the same, for a plain card with some noise
constexpr double NOISE_LEFT = 0.02;     // by chance. It keeps a picture of noise alone from having a low focus.
constexpr double SAME_SIZE = 0.02, SAME_SHAPE = 0.03;

// Two pixels long on a line, and the two beside them. They share the scene's detail, but not the sensor's noise.
struct Sample {
    int sum() const { return on + beside; }

    int on, beside;
};

// LINES rows or columns, one after the other.
template <int Channels>
std::vector<Sample> sampled_lines(const Picture& picture, int step, bool is_down) {
    const int length = is_down ? picture.height : picture.width, breadth = is_down ? picture.width : picture.height;
    const size_t along = is_down ? picture.stride : Channels, aside = is_down ? Channels : picture.stride;
    const int count = breadth < 2 ? 0 : (length + step - 2) / step;
    std::vector<Sample> samples(size_t(LINES) * count);
    for (int line = 0; line < LINES; ++line) {
        const u8* first = picture.pixels + size_t((line + 0.5) * (breadth - 1) / LINES) * aside;
        for (int at = 0; at < count; ++at) {
            const u8* corner = first + size_t(at) * step * along;
            Sample sample = {};
            for (const u8* colour = corner; colour < corner + Channels; ++colour)
                sample.on += colour[0] + colour[along], sample.beside += colour[aside] + colour[aside + along];
            samples[size_t(line) * count + at] = sample;
        }
    }
    return samples;
}

// The focus, and the typical change over one step. A change on the line is multiplied by that beside it, so noise
// cancels.
std::array<double, 2> sharpness(const std::vector<Sample>& samples) {
    const size_t count = samples.size() / LINES;
    long long near = 0, far = 0, noise = 0;
    for (size_t line = 0; line < LINES; ++line)
        for (size_t index = line * count; index + 4 < (line + 1) * count; ++index) {
            const Sample* at = &samples[index];
            const int on = at[2].on - at[1].on, beside = at[2].beside - at[1].beside;
            near += on * beside, noise += (on - beside) * (on - beside);
            far += (at[4].on - at[0].on) * (at[4].beside - at[0].beside);
        }
    const double shown = double(std::max(near, 0LL)), left = NOISE_LEFT * double(noise) + 1;
    return {std::sqrt((shown + left) / (double(std::max(far, 0LL)) + left)),
            2 * std::sqrt(shown / double(samples.size() + 1))};
}

bool is_blank(const Survey& light, const Template& owner) {
    return light.mean < owner.blank_light[0] || light.deviation < owner.blank_light[1];
}

[[noreturn]] void refuse(Size frame, const std::string& cause) {
    fail(EDGE_AD_FRAME_ERROR, "the frame is ", frame.width, " x ", frame.height, ", ", cause);
}

void check_view(Size source, const View& view) {
    const auto [width, height] = view.size;
    if (std::abs(std::log(double(source.width) * height / source.height / width)) > SAME_SHAPE)
        refuse(source, joined("a shape unlike the templates' view of ", width, " x ", height,
                              "; to search frames of any size, add the templates again with --any-size"));
    if (source.width < view.least.width)
        refuse(source, joined("too small to show a defect: the templates' view is ", width, " x ", height,
                              " and needs a width of at least ", view.least.width));
    if (view.most_width && source.width > view.most_width)
        refuse(source, joined("far larger than the templates' view of ", width, " x ", height,
                              ", which may be a cut-out; add them again from a whole frame, or with --any-size"));
}

}  // namespace

Survey survey(const Picture& picture) {
    const int down = std::max(picture.height / SAMPLES, 1) | 1, across = std::max(picture.width / SAMPLES, 1) | 1;
    const int last = picture.channels - 1;
    long long sums[3] = {}, squares[3] = {}, count = 0, neutral = 0;
    for (int y = 0; y < picture.height; y += down)
        for (int x = 0; x < picture.width; x += across, ++count) {
            const u8* pixel = picture.row(y) + size_t(x) * picture.channels;
            for (int colour = 0; colour <= last; ++colour)
                sums[colour] += pixel[colour], squares[colour] += pixel[colour] * pixel[colour];
            neutral += pixel[0] == pixel[last / 2] && pixel[0] == pixel[last];
        }
    Survey found = {0, 0, double(neutral) / count};
    for (int colour = 0; colour <= last; ++colour) {
        found.mean = std::max(found.mean, double(sums[colour]) / count);
        found.deviation =
            std::max(found.deviation, std::sqrt(double(count * squares[colour] - sums[colour] * sums[colour])) / count);
    }
    return found;
}

Texture texture(const Picture& picture, int step) {
    Texture found = {};
    std::vector<int> ranges;
    int levels[256] = {};
    double sum = 0, count = 0;
    for (bool is_down : {false, true}) {
        const auto values = (picture.channels == 1 ? sampled_lines<1> : sampled_lines<3>)(picture, step, is_down);
        for (Sample each : values) ++levels[picture.channels == 1 ? each.sum() / 4 : each.sum() / 12];
        const auto [focus, edges] = sharpness(values);
        found.focus[is_down] = focus, found.edges[is_down] = edges;
        const size_t length = values.size() / LINES, stretches = std::min<size_t>(STRETCHES, length / 4);
        for (size_t line = 0; line < LINES; ++line)
            for (size_t stretch = 0; stretch < stretches; ++stretch) {
                int low = INT32_MAX, high = 0;
                for (size_t at = stretch * length / stretches, end = (stretch + 1) * length / stretches; at < end; ++at)
                    low = std::min(low, values[line * length + at].sum()),
                    high = std::max(high, values[line * length + at].sum());
                ranges.push_back(high - low), sum += high + low, count += 2;
            }
    }
    const double mean = sum / std::max(count, 1.0) + 4 * picture.channels * DARK_LEVEL;
    for (double& edges : found.edges) edges /= mean;
    for (int range : ranges) {
        const double contrast = std::min(range / (FULL_CONTRAST * mean), 1.0);
        found.detail += contrast * contrast / double(ranges.size());
        found.flat += (range == 0) / double(ranges.size());
    }
    std::partial_sum(levels, levels + 256, levels);
    const int width = int(ONE_LEVEL * mean / (4 * picture.channels)) + 1;
    for (int level = 0; level < 256 && levels[255]; ++level)
        found.uniform =
            std::max(found.uniform, double(levels[level] - (level < width ? 0 : levels[level - width])) / levels[255]);
    return found;
}

Size searched_size(Size source, const std::vector<View>& views, int width) {
    for (const View& view : views)
        if (view.size.width) check_view(source, view), width = width ? width : view.size.width;
    Size size = source;
    if (width && std::abs(double(source.width) / width - 1) > SAME_SIZE) {
        const double height = std::max(std::rint(double(source.height) * width / source.width), 1.0);
        if (height * width > MAX_FRAME_PIXELS) refuse(source, "and too large at the templates' width");
        size = {width, int(height)};
    }
    for (const View& view : views) {
        const auto [shorter, longer] = std::minmax(view.least.width, view.least.height);
        if (!view.size.width &&
            (std::min(size.width, size.height) < shorter || std::max(size.width, size.height) < longer))
            refuse(source, joined("too small to show a defect: a template needs at least ", longer, " x ", shorter));
    }
    return size;
}

void check_colour(const Picture& picture, const std::vector<Template>& templates) {
    for (const Template& each : templates) {
        if (each.tiers.at(0).probes.channel == GREY) continue;  // The first tier's channel shows the most.
        const Survey light = survey(picture);
        if (picture.channels == 1 || (each.has_tinted_scene && light.neutral == 1 && !is_blank(light, each)))
            fail(EDGE_AD_FRAME_ERROR, "the frame is mono, and the template '", each.name,
                 "' shows only in colour, or mostly");
    }
}

const char* fault_of(const Picture& picture, const std::vector<Template>& templates) {
    const Survey light = survey(picture);
    for (const Template& each : templates)
        if (is_blank(light, each)) return "blank";
    for (const Template& each : templates) {
        if (!each.view.step) continue;
        const Texture found = texture(picture, each.view.step);
        const auto is_under = [](auto measured, auto least) {
            return measured[0] < least[0] || measured[1] < least[1];
        };
        if (is_under(found.focus, each.view.focus)) return "blurred";
        if (found.detail < each.view.detail || found.flat > each.view.flat || found.uniform > each.view.uniform)
            return "blank";
        if (is_under(found.edges, each.view.edges)) return each.view.focus[0] ? "blurred" : "blank";
    }
    return nullptr;
}

}  // namespace ead::templates
