// An engine proves itself on each template's probe frame, which shows the template's own pattern and noise.
#pragma once

#include "search.hpp"

namespace ead::templates {

constexpr double PROBE_TOLERANCE = 0.01;  // of the fused score

struct Best {
    double similarity, x, y;
};

// The greatest fused score in the probe frame. With `is_near`, only what lies about the expected place counts.
Best best_in_probe(const Template& owner, Engine& engine, bool is_near);
// How far that is from the expected score; infinite if the match is elsewhere.
double probe_difference(const Template& owner, Engine& engine);

// Both throw a Failure.
void check_probes(const std::vector<Template>& templates, Engine& engine);
void check_against_cpu(const std::vector<Template>& templates, Engine& engine);

}  // namespace ead::templates
