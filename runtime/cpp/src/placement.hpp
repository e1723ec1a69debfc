// The way back from a map of the tile to the frame's pixels: boxes and the heatmap.
#pragma once

#include <array>

#include "manifest.hpp"
#include "pixels.hpp"

namespace ead {

struct Region {
    cv::Rect box;
    double score = 0;
    std::string label;
    double angle = 0, scale = 0;  // of a template's match
};

// A piecewise linear map from distances along the tile to the canvas, a plane that follows the part.
struct Axis {
    explicit Axis(const Field& given);

    std::vector<double> tile, canvas;
    double step;  // canvas units per tile pixel, on the part
};

// How a map becomes boxes. docs/model-file.md explains the fields.
struct Boxing {
    explicit Boxing(const Field& given);

    double reach, share, inset;
};

// One frame's scores, and where they lie in that frame.
struct PlacedMap {
    // Each area that passes the threshold, strongest first.
    std::vector<Region> regions(const cv::Mat1f& sharp, double threshold, const Boxing& boxing,
                                const std::string& label) const;
    void heatmap(cv::Mat& target) const;

    cv::Mat scores;
    const std::array<Axis, 2>* axes;  // across and down
    cv::Matx23d to_source;            // from the canvas to distances from the frame's corner
    cv::Size source;
};

}  // namespace ead
