#pragma once

#include <vector>

#include "loops.hpp"

namespace ead::templates {

// What was compiled and this processor can run, the fastest first.
std::vector<const Loops*> usable_loops();

}  // namespace ead::templates
