#include "pyramid.hpp"

#include <algorithm>
#include <cstring>

namespace ead::templates {
namespace {

constexpr int BAND = 64;  // rows of one task

void lay_out(Plane& plane, int width, int height, int border) {
    plane.width = width, plane.height = height, plane.border = border, plane.pitch = width + 2 * border;
    plane.storage.resize(size_t(plane.pitch) * (height + 2 * border) + 2 * MOST_VECTOR_BYTES);
    plane.origin = plane.storage.data() + border * plane.pitch + border;
}

// `source_row` is asked for rows that never go back by more than four.
template <class SourceRow>
void smooth_rows(const Plane& plane, int top, int bottom, Size source, int step, const Loops& loops,
                 SourceRow source_row) {
    std::vector<unsigned short> sums(source.width + 4);
    for (int y = top; y < bottom; ++y) {
        const u8* rows[5];
        for (int tap = 0; tap < 5; ++tap) rows[tap] = source_row(clamped(step * y + tap - 2, source.height));
        u8* row = plane.row(y);
        loops.smooth(rows, source.width, step, sums.data(), row);
        std::memset(row - plane.border, row[0], plane.border);
        std::memset(row + plane.width, row[plane.width - 1], plane.border);
    }
    const auto repeat = [&](int from, int to) {
        std::memcpy(plane.row(to) - plane.border, plane.row(from) - plane.border, plane.pitch);
    };
    for (int beyond = 1; beyond <= plane.border; ++beyond) {
        if (top == 0) repeat(0, -beyond);
        if (bottom == plane.height) repeat(bottom - 1, bottom - 1 + beyond);
    }
}

void denoise(const Plane& plane, int top, const Picture& picture, Channel channel, const Loops& loops) {
    std::vector<u8> recent(size_t(5) * picture.width);
    int newest = -1;
    smooth_rows(plane, top, std::min(top + BAND, plane.height), {picture.width, picture.height}, 1, loops, [&](int y) {
        if (picture.channels == 1 && channel == GREY) return picture.row(y);
        u8* row = &recent[size_t(y % 5) * picture.width];
        if (y > newest) loops.to_channel(picture.row(newest = y), picture.channels, channel, picture.width, row);
        return static_cast<const u8*>(row);
    });
}

}  // namespace

void Pyramid::build(const Picture& picture, const std::vector<Route>& routes, const Loops& loops, Workers& workers) {
    const auto reaches = plane_reaches(routes, 1);
    std::vector<Channel> channels;
    for (const auto& [key, reach] : reaches) {
        lay_out(planes_[key], level_side(picture.width, key.second), level_side(picture.height, key.second), reach);
        if (key.second == 0) channels.push_back(key.first);
    }
    workers.run(channels.size() * ((picture.height + BAND - 1) / BAND), [&](size_t task) {
        const Channel channel = channels[task % channels.size()];
        denoise(planes_.at({channel, 0}), int(task / channels.size()) * BAND, picture, channel, loops);
    });
    workers.run(channels.size(), [&](size_t task) {
        for (int level = 1; reaches.count({channels[task], level}); ++level) {
            const Plane &finer = planes_.at({channels[task], level - 1}), &plane = planes_.at({channels[task], level});
            smooth_rows(plane, 0, plane.height, {finer.width, finer.height}, 2, loops,
                        [&](int y) { return finer.row(y); });
        }
    });
}

}  // namespace ead::templates
