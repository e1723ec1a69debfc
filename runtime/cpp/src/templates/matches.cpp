// matches.py explains the constants.
#include "matches.hpp"

#include <algorithm>

namespace ead {
namespace {

constexpr double SAME_PLACE = 0.5, SIZE_BONUS = 0.02, MOST_HALO = 4, MOST_SIMILARITY = 0.999;

bool is_same_place(const cv::Rect2d& a, const cv::Rect2d& b) {
    return (a & b).area() / std::min(a.area(), b.area()) > SAME_PLACE;
}

struct Scored {
    Scored(const Found& each, double zoom) : found(&each) {
        const auto& similarities = each.similarities;
        for (size_t index = 0; index < similarities.size(); ++index)
            score = std::max(
                score, std::atanh(std::clamp(similarities[index], 0.0, MOST_SIMILARITY)) / each.tier->limits[index]);
        variant = std::max_element(similarities.begin(), similarities.end()) - similarities.begin();
        merit = similarities[variant] + SIZE_BONUS * std::log2(each.tier->scale);
        const Bank& bank = each.tier->finest();
        const cv::Rect box = bank.patterns[variant].box + each.place - cv::Point(bank.size() / 2);
        const auto edge = [&](int at) { return ((at - 0.5) * (1 << bank.level) + 0.5) * zoom; };
        edges = {cv::Point2d(edge(box.x), edge(box.y)), cv::Point2d(edge(box.br().x), edge(box.br().y))};
    }

    const Found* found;
    double score = 0, merit;
    size_t variant;
    cv::Rect2d edges;
};

}  // namespace

std::vector<Region> best_matches(const std::vector<Found>& found, double threshold, double zoom, cv::Size source) {
    std::vector<Scored> left;
    double top = 0;
    for (const Found& each : found) top = std::max(top, left.emplace_back(each, zoom).score);
    const auto drop = [&](auto is_dropped) {
        left.erase(std::remove_if(left.begin(), left.end(), is_dropped), left.end());
    };
    drop([&](const Scored& each) { return top > threshold ? each.score <= threshold : each.score < top; });
    std::vector<Region> regions;
    // The strongest candidate gives a place its score, and the most similar one there its name and pose.
    while (!left.empty() && regions.size() < (top > threshold ? MOST_REGIONS : 1)) {
        const Scored strongest =
            *std::max_element(left.begin(), left.end(), [](auto& a, auto& b) { return a.score < b.score; });
        const auto merit = [&](const Scored& each) {
            return is_same_place(each.edges, strongest.edges) ? each.merit : -HUGE_VAL;
        };
        const Scored winner =
            *std::max_element(left.begin(), left.end(), [&](auto& a, auto& b) { return merit(a) < merit(b); });
        drop([&](const Scored& each) { return is_same_place(each.edges, winner.edges); });
        const cv::Point2d start = winner.edges.tl(), end = winner.edges.br();
        const cv::Rect box =
            box_within(source, std::rint(start.x), std::rint(start.y), std::rint(end.x), std::rint(end.y));
        const Tier& tier = *winner.found->tier;
        regions.push_back({box, strongest.score, winner.found->owner->name, tier.angles[winner.variant], tier.scale});
    }
    return regions;
}

std::vector<Region> name_regions(std::vector<Region> regions, std::vector<Region> matches) {
    const auto length = [](const Region& region) { return std::max(region.box.width, region.box.height); };
    for (Region& region : regions) {
        const auto match = std::find_if(matches.begin(), matches.end(),
                                        [&](auto& each) { return is_same_place(each.box, region.box); });
        if (match == matches.end()) continue;
        // The match's box is the tighter, but must not hide a much larger flaw around it.
        if (length(region) > MOST_HALO * length(*match)) match->box = region.box;
        match->score = std::max(match->score, region.score);
        region = *match;
        matches.erase(match);
    }
    regions.insert(regions.end(), matches.begin(), matches.end());
    keep_strongest(regions);
    return regions;
}

void raise_dome(cv::Mat1f under, double score) {
    const auto profile = [](int side) {
        cv::Mat1d heights(1, side);
        for (int place = 0; place < side; ++place)
            heights(place) = std::sqrt(std::sin(CV_PI * (place + 1) / (side + 1)));
        return cv::Mat1d(heights / highest(heights));
    };
    const cv::Mat1d down = profile(under.rows), across = profile(under.cols);
    for (int y = 0; y < under.rows; ++y)
        for (int x = 0; x < under.cols; ++x) under(y, x) = std::max(under(y, x), float(score * down(y) * across(x)));
}

}  // namespace ead
