// The search from coarse to fine. The CPU and the GPU follow the same routes.
#pragma once

#include "engine.hpp"

namespace ead::templates {

struct Query {
    double threshold = 1;  // What cannot reach this score is dropped early.
    bool is_exhaustive = false;
    bool is_calibrated = true;  // or else every limit is at its floor
    // So many of the best go on even if they cannot match, so that a good frame has a score. One number for each level,
    // and the last from there on.
    std::vector<int> kept = {6, 2, 1};
};

struct Found {
    const Route* route;
    int x, y;                          // at the tier's finest level
    std::vector<double> similarities;  // the fused score of each variant
};

std::vector<Route> routes_of(const Template& owner, const Query& query);
std::vector<Route> routes_of(const std::vector<Template>& templates, const Query& query);

// Route by route, and row by row.
std::vector<Found> search(Engine& engine, const Picture& picture, const std::vector<Route>& routes,
                          const Area& area = {}, std::vector<Map>* maps = nullptr);

}  // namespace ead::templates
