// The descent from coarse to fine, as a search asks it of the CPU or a GPU.
#pragma once

#include <functional>
#include <map>
#include <memory>

#include "family.hpp"

namespace ead::templates {

// The first stage of a route scores every pixel, and its local maxima are the candidates. Each later one tries every
// pattern within a pixel of each candidate. Those that may match go on, and the `kept` best besides.
struct Stage {
    const Bank* bank;
    std::vector<float> needed;  // for each pattern, the score from which it may match; one value at the first stage
    int kept;
};

// One tier's way down the pyramid.
struct Route {
    const Template* owner;
    const Tier* tier;
    std::vector<Stage> stages;
};

// A candidate at the end of its route.
struct Arrival {
    int route, x, y;
    double density;
    std::vector<float> scores;  // of each variant
};

struct Map {
    Size size;
    std::vector<float> scores;
};

// Scores are zero-mean NCC under each pattern's mask, with the bank's floor. The frame's edge pixels repeat.
class Engine {
public:
    virtual ~Engine() = default;
    // The arrivals, in any order. `maps`, if given, gets each route's first stage.
    virtual std::vector<Arrival> descend(const Picture& picture, const std::vector<Route>& routes, const Area& area,
                                         std::vector<Map>* maps) = 0;
};

// Each call gives an engine for one thread. They share the patterns, and the templates must outlive them.
using EngineMaker = std::function<std::unique_ptr<Engine>()>;

// The vector instructions that this processor has, the fastest first.
std::vector<std::string> instruction_sets();
EngineMaker open_cpu(const std::vector<Template>& templates, int threads, const std::string& instructions = "");
// `kernels` is kernels.cu, compiled for this GPU.
EngineMaker open_cuda(const std::vector<Template>& templates, const void* kernels);

// For each channel and level of the pyramid that is needed, how far past its edges the first so many stages read.
inline std::map<std::pair<Channel, int>, int> plane_reaches(const std::vector<Route>& routes, size_t stages) {
    std::map<std::pair<Channel, int>, int> reaches;
    for (const Route& route : routes)
        for (size_t stage = 0; stage < std::min(stages, route.stages.size()); ++stage) {
            const Bank& bank = *route.stages[stage].bank;
            for (int level = 0; level <= bank.level; ++level) {
                int& reach = reaches[{bank.channel, level}];
                reach = std::max(reach, level == bank.level ? bank.reach() : 0);
            }
        }
    return reaches;
}

}  // namespace ead::templates
