// From candidates to named boxes, and their union with the cascade's regions.
#pragma once

#include "search.hpp"

namespace ead::templates {

struct Match {
    Box box;  // in source pixels
    double score;
    std::string label;
    double angle, scale;  // A cascade's region has a scale of 0.
};

// The matches, strongest first, one for each place; if there is none, the best candidate alone.
std::vector<Match> best_matches(const std::vector<Found>& found, double threshold, Size searched, Size source);
// Both lists as one, strongest first. A region takes the name of the strongest match in it.
std::vector<Match> name_regions(std::vector<Match> regions, std::vector<Match> matches);

}  // namespace ead::templates
