// Whether a frame can show a template's defect at all. Beside a cascade, its checks take the place of most of these.
#pragma once

#include "family.hpp"

namespace ead::templates {

// What a sample of a picture's pixels says of it.
struct Survey {
    double mean, deviation;  // of the brightest colour, and of the most varied
    double neutral;          // the share of pixels with three equal channels, as decoders hand over a mono frame
};

// What some of its rows and columns say, sampled every `step` pixels.
struct Texture {
    // Across and down: the change over one step beside that over four, which is 0.25 where all is smooth; and the same
    // change beside the picture's mean, for when no edge is left at all.
    std::array<double, 2> focus, edges;
    double detail;   // the share of stretches that have contrast
    double flat;     // ... and of those with one value throughout
    double uniform;  // the greatest share of samples that have nearly one level
};

Survey survey(const Picture& picture);
Texture texture(const Picture& picture, int step);

// These two throw a frame error. Beside a cascade there are no views, but a `width`.
Size searched_size(Size source, const std::vector<View>& views, int width);
void check_colour(const Picture& picture, const std::vector<Template>& templates);

// "blank", "blurred" or null. Such a frame scores FAULT_SCORE times the threshold.
const char* fault_of(const Picture& picture, const std::vector<Template>& templates);
constexpr double FAULT_SCORE = 2;

}  // namespace ead::templates
