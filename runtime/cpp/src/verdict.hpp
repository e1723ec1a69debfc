// What inspecting one frame finds.
#pragma once

#include <optional>

#include "placement.hpp"

namespace ead {

struct Verdict {
    double score = 0;
    int stages = 0;
    std::optional<Region> fault;  // what is wrong with the frame as a whole
    std::vector<Region> regions;
    std::optional<cv::Vec3d> pose;

    // For the heatmap.
    cv::Size source;
    std::optional<PlacedMap> map;  // none if there is no part or no cascade
    double everywhere = 0;         // then the score of every pixel
    std::vector<Region> candidates;
};

}  // namespace ead
