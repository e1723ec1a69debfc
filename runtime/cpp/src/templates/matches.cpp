#include "matches.hpp"

#include <algorithm>
#include <cmath>

#include "../limits.hpp"

namespace ead::templates {
namespace {

constexpr double SAME_PLACE = 0.5;   // Two boxes show one defect if they share this much of the smaller.
constexpr double SIZE_BONUS = 0.02;  // for twice the scale: a short piece of a scratch matches as well as the whole
constexpr double MOST_HALO = 4;      // The cascade's box of a defect is up to so many times as long as the defect.
constexpr double MOST_SIMILARITY = 0.999;  // keeps the score of a perfect match finite

struct Edges {
    double area() const { return std::max(right - left, 0.0) * std::max(bottom - top, 0.0); }

    double left, top, right, bottom;
};

Edges edges_of(Box box) {
    return {double(box.x), double(box.y), double(box.x + box.width), double(box.y + box.height)};
}

bool is_same_place(Edges a, Edges b) {
    const Edges shared = {std::max(a.left, b.left), std::max(a.top, b.top), std::min(a.right, b.right),
                          std::min(a.bottom, b.bottom)};
    return shared.area() / std::min(a.area(), b.area()) > SAME_PLACE;
}

// At least one pixel, inside the frame.
Box box_within(Size frame, Edges edges) {
    const auto within = [](double at, int least, int most) {
        return int(std::fmin(std::fmax(std::rint(at), least), most));
    };
    const int x = within(edges.left, 0, frame.width - 1), y = within(edges.top, 0, frame.height - 1);
    return {x, y, within(edges.right, x + 1, frame.width) - x, within(edges.bottom, y + 1, frame.height) - y};
}

struct Scored {
    Scored(const Found& found, Size searched, Size source) : route(found.route) {
        const Tier& tier = *route->tier;
        const auto& similarities = found.similarities;
        for (size_t index = 0; index < similarities.size(); ++index) {
            const double strength = std::atanh(std::clamp(similarities[index], 0.0, MOST_SIMILARITY));
            score = std::max(score, strength / route->owner->limit(tier, index));
        }
        variant = std::max_element(similarities.begin(), similarities.end()) - similarities.begin();
        merit = similarities[variant] + SIZE_BONUS * std::log2(tier.scale);
        const Edges own = edges_of(tier.finest().boxes[variant]);
        const auto edge = [&](double at) { return (at - 0.5) * (1 << tier.finest().level) + 0.5; };
        const double across = double(source.width) / searched.width, down = double(source.height) / searched.height;
        edges = {edge(found.x + own.left) * across, edge(found.y + own.top) * down, edge(found.x + own.right) * across,
                 edge(found.y + own.bottom) * down};
    }

    const Route* route;
    double score = 0, merit;
    size_t variant;
    Edges edges;
};

}  // namespace

std::vector<Match> best_matches(const std::vector<Found>& found, double threshold, Size searched, Size source) {
    std::vector<Scored> left;
    double top = 0;
    for (const Found& each : found) top = std::max(top, left.emplace_back(each, searched, source).score);
    const auto drop = [&](auto is_dropped) {
        left.erase(std::remove_if(left.begin(), left.end(), is_dropped), left.end());
    };
    drop([&](const Scored& each) { return top > threshold ? each.score <= threshold : each.score < top; });
    std::vector<Match> matches;
    // The strongest candidate gives a place its score, and the most similar one there its name and pose.
    while (!left.empty() && matches.size() < (top > threshold ? MOST_REGIONS : 1)) {
        const Scored strongest =
            *std::max_element(left.begin(), left.end(), [](auto& a, auto& b) { return a.score < b.score; });
        const auto merit = [&](const Scored& each) {
            return is_same_place(each.edges, strongest.edges) ? each.merit : -HUGE_VAL;
        };
        const Scored winner =
            *std::max_element(left.begin(), left.end(), [&](auto& a, auto& b) { return merit(a) < merit(b); });
        drop([&](const Scored& each) { return is_same_place(each.edges, winner.edges); });
        const Tier& tier = *winner.route->tier;
        matches.push_back({box_within(source, winner.edges), strongest.score, winner.route->owner->name,
                           tier.angles[winner.variant], tier.scale});
    }
    return matches;
}

std::vector<Match> name_regions(std::vector<Match> regions, std::vector<Match> matches) {
    const auto length = [](const Match& each) { return std::max(each.box.width, each.box.height); };
    for (Match& region : regions) {
        const auto match = std::find_if(matches.begin(), matches.end(), [&](const Match& each) {
            return is_same_place(edges_of(each.box), edges_of(region.box));
        });
        if (match == matches.end()) continue;
        // The match's box is the tighter, but must not hide a much larger flaw around it.
        if (length(region) > MOST_HALO * length(*match)) match->box = region.box;
        match->score = std::max(match->score, region.score);
        region = *match;
        matches.erase(match);
    }
    regions.insert(regions.end(), matches.begin(), matches.end());
    std::stable_sort(regions.begin(), regions.end(), [](auto& a, auto& b) { return a.score > b.score; });
    regions.resize(std::min(regions.size(), size_t(MOST_REGIONS)));
    return regions;
}

}  // namespace ead::templates
