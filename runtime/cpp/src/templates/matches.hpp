// From candidates to named boxes, and their union with the cascade's regions.
#pragma once

#include "../placement.hpp"
#include "search.hpp"

namespace ead {

// The matches, strongest first, one for each place; if there is none, the best candidate alone.
// `zoom` is source pixels for each searched pixel.
std::vector<Region> best_matches(const std::vector<Found>& found, double threshold, double zoom, cv::Size source);

// Both lists as one, strongest first. A region takes the name of the strongest match in it.
std::vector<Region> name_regions(std::vector<Region> regions, std::vector<Region> matches);

// A dome of a candidate's score over its box in a heatmap.
void raise_dome(cv::Mat1f under, double score);

}  // namespace ead
