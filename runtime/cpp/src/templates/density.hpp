// The kernel-density score: how long a window's dark or bright tail is, beside the example's.
#pragma once

#include "family.hpp"

namespace ead::templates {

// Both take the 256 pixel counts of a window. The length is the paper's ΔI, over the mean plus DARK_LEVEL.
double tail_length(const u32* counts, bool bright, double share);
// S_stat = 1 / (1 + e^s), over the example's own and at most 1.
double density_score(const u32* counts, const Tail& tail);

}  // namespace ead::templates
