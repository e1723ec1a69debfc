#include "placement.hpp"

#include <algorithm>

#include "limits.hpp"

namespace ead {
namespace {

constexpr double ROUNDING = 0.01;            // source pixels; the graph's floats must not widen a box by a whole one
constexpr double MOST_CANVAS_PER_TILE = 16;  // in length

double interpolate(double value, const std::vector<double>& from, const std::vector<double>& to) {
    const size_t after = std::upper_bound(from.begin(), from.end(), value) - from.begin();
    if (after == 0 || after == from.size()) return after ? to.back() : to.front();
    return (to[after] - to[after - 1]) / (from[after] - from[after - 1]) * (value - from[after - 1]) + to[after - 1];
}

// The box of at least one pixel that whole-numbered edges give inside a frame.
cv::Rect box_within(cv::Size frame, double left, double top, double right, double bottom) {
    const auto within = [](double value, int least, int most) { return int(std::fmin(std::fmax(value, least), most)); };
    const int x = within(left, 0, frame.width - 1), y = within(top, 0, frame.height - 1);
    return {x, y, within(right, x + 1, frame.width) - x, within(bottom, y + 1, frame.height) - y};
}

void keep_strongest(std::vector<Region>& regions) {
    std::stable_sort(regions.begin(), regions.end(),
                     [](const Region& a, const Region& b) { return a.score > b.score; });
    regions.resize(std::min(regions.size(), size_t(MOST_REGIONS)));
}

}  // namespace

Axis::Axis(const Field& given)
    : tile(given["tile"].as<decltype(tile)>()), canvas(given["canvas"].as<decltype(canvas)>()) {
    const size_t middle = tile.size() / 2;
    const bool is_sorted = std::is_sorted(tile.begin(), tile.end()) && std::is_sorted(canvas.begin(), canvas.end());
    expect(is_sorted && tile.size() == canvas.size() && tile[middle - 1] < tile[middle], "the canvas is not in order");
    step = (canvas[middle] - canvas[middle - 1]) / (tile[middle] - tile[middle - 1]);
    expect(step > 0 && canvas.back() - canvas.front() <= MOST_CANVAS_PER_TILE * tile.back() * step,
           "the canvas is too large");
}

Boxing::Boxing(const Field& given)
    : reach(given["reach"].as<double>()), share(given["share"].as<double>()), inset(given["inset"].as<double>()) {}

std::vector<Region> PlacedMap::regions(const cv::Mat1f& sharp, double threshold, const Boxing& boxing,
                                       const std::string& label) const {
    const double stride = axes->front().tile.back() / scores.cols;
    struct Area {
        double peak = 0, sharp_peak = -HUGE_VAL;
        cv::Point place;
        cv::Vec2d start{HUGE_VAL, HUGE_VAL}, end{-HUGE_VAL, -HUGE_VAL};
    };
    // Widens a box to hold a square of map pixels, less the margin.
    const auto hold = [&](Area& area, cv::Point first, int side, cv::Vec2d margin) {
        for (int y : {first.y, first.y + side})
            for (int x : {first.x, first.x + side}) {
                const cv::Vec2d corner =
                    to_source * cv::Vec3d(interpolate(x * stride, axes->front().tile, axes->front().canvas),
                                          interpolate(y * stride, axes->back().tile, axes->back().canvas), 1);
                for (int at : {0, 1}) {
                    area.start[at] = std::min(area.start[at], corner[at] + margin[at]);
                    area.end[at] = std::max(area.end[at], corner[at] - margin[at]);
                }
            }
    };
    cv::Mat1d exact;
    cv::Mat1i numbers;
    scores.convertTo(exact, CV_64F);
    std::vector<Area> areas(cv::connectedComponents(exact > boxing.reach * threshold, numbers));
    std::vector<cv::Point> pixels;
    cv::findNonZero(numbers > 0, pixels);
    for (const cv::Point pixel : pixels) {
        Area& area = areas[numbers(pixel)];
        area.peak = std::max(area.peak, exact(pixel));
        if (sharp(pixel) > area.sharp_peak) area.sharp_peak = sharp(pixel), area.place = pixel;
    }
    cv::Vec2d inset;
    for (int at : {0, 1})
        inset[at] = boxing.inset * stride *
                    std::hypot(to_source(at, 0) * axes->front().step, to_source(at, 1) * axes->back().step);
    for (const cv::Point pixel : pixels) {
        Area& area = areas[numbers(pixel)];
        if (area.peak > threshold && sharp(pixel) >= std::min(boxing.share * area.sharp_peak, threshold))
            hold(area, pixel, 1, inset);
    }
    std::vector<Region> found;
    for (Area& area : areas) {
        if (area.peak <= threshold) continue;
        hold(area, area.place - cv::Point(1, 1), 3, {});
        const cv::Rect box =
            box_within(source, std::floor(area.start[0] + ROUNDING), std::floor(area.start[1] + ROUNDING),
                       std::ceil(area.end[0] - ROUNDING), std::ceil(area.end[1] - ROUNDING));
        found.push_back({box, area.peak, label});
    }
    keep_strongest(found);
    return found;
}

void PlacedMap::heatmap(cv::Mat& target) const {
    // Undo the squeeze first, so that one affine warp does the rest. A pixel of rim keeps the edge whole.
    const double stride = axes->front().tile.back() / scores.cols;
    cv::Matx33d even_to_canvas = cv::Matx33d::eye();
    cv::Mat1f places[2], even;
    for (int index : {0, 1}) {
        const Axis& axis = (*axes)[index];
        const double step = stride * axis.step, first = axis.canvas.front() - step / 2;
        even_to_canvas(index, index) = step, even_to_canvas(index, 2) = first;
        const int count = cvCeil((axis.canvas.back() - axis.canvas.front()) / step) + 2;
        for (int pixel = 0; pixel < count; ++pixel)
            places[index].push_back(float(interpolate(first + step * pixel, axis.canvas, axis.tile) / stride - 0.5));
    }
    cv::remap(scores, even, cv::repeat(places[0].t(), places[1].rows, 1), cv::repeat(places[1], 1, places[0].rows),
              cv::INTER_LINEAR, cv::BORDER_REPLICATE);
    cv::warpAffine(even, target, to_source * even_to_canvas - cv::Matx23d(0, 0, 0.5, 0, 0, 0.5), source);
}

}  // namespace ead
