#include "self_check.hpp"

#include <algorithm>
#include <cmath>
#include <random>

#include "../errors.hpp"

namespace ead::templates {
namespace {

constexpr double ENGINE_TOLERANCE = 1e-4;

struct Zoomed {
    Zoomed(const Bytes& small, int zoom) : width(small.shape[1] * zoom), height(small.shape[0] * zoom) {
        pixels.reserve(size_t(3) * width * height);
        for (int y = 0; y < height; ++y)
            for (int x = 0; x < 3 * width; ++x)
                pixels.push_back(small.values[3 * (y / zoom * small.shape[1] + x / 3 / zoom) + x % 3]);
    }
    operator Picture() const { return {pixels.data(), width, height, 3, size_t(3) * width}; }

    int width, height;
    std::vector<u8> pixels;
};

// Every number that an exhaustive search of a small frame gives.
std::vector<double> answers(const Template& owner, Engine& engine) {
    Bytes blocks = {std::vector<u8>(5 * 6 * 3), {5, 6, 3}};
    std::generate(blocks.values.begin(), blocks.values.end(),
                  [random = std::mt19937()]() mutable { return u8(random()); });
    const std::vector<Route> routes = {routes_of(owner, {1, true})[0]};
    std::vector<Map> maps;
    std::vector<double> numbers;
    for (const Found& each : search(engine, Zoomed(blocks, 9), routes, {}, &maps))
        numbers.insert(numbers.end(), each.similarities.begin(), each.similarities.end());
    numbers.insert(numbers.end(), maps[0].scores.begin(), maps[0].scores.end());
    return numbers;
}

}  // namespace

Best best_in_probe(const Template& owner, Engine& engine, bool is_near) {
    const ProbeMatch& probe = owner.probe_frame;
    expect(probe.zoom > 0, "a template has no probe frame");
    const std::vector<Route> routes = routes_of(owner, {1, false, false});
    Best best = {-HUGE_VAL, 0, 0};
    for (const Found& each : search(engine, Zoomed(probe.picture, probe.zoom), routes)) {
        const double step = 1 << each.route->tier->finest().level, x = step * each.x, y = step * each.y;
        const double similarity = *std::max_element(each.similarities.begin(), each.similarities.end());
        if (is_near && std::max(std::abs(x - probe.place[0]), std::abs(y - probe.place[1])) > 2 * step) continue;
        if (similarity > best.similarity) best = {similarity, x, y};
    }
    return best;
}

double probe_difference(const Template& owner, Engine& engine) {
    return std::abs(best_in_probe(owner, engine, true).similarity - owner.probe_frame.similarity);
}

void check_probes(const std::vector<Template>& templates, Engine& engine) {
    for (const Template& each : templates)
        if (!(probe_difference(each, engine) <= PROBE_TOLERANCE))
            fail(EDGE_AD_BACKEND_ERROR, "the template '", each.name,
                 "' is not found in its probe frame as it should be");
}

void check_against_cpu(const std::vector<Template>& templates, Engine& engine) {
    const auto found = answers(templates[0], engine), expected = answers(templates[0], *open_cpu(templates, 1)());
    const auto agree = [](double a, double b) { return std::abs(a - b) <= ENGINE_TOLERANCE; };
    if (!std::equal(found.begin(), found.end(), expected.begin(), expected.end(), agree))
        fail(EDGE_AD_BACKEND_ERROR, "the GPU's template scores differ from the CPU's");
}

}  // namespace ead::templates
