#include "search.hpp"

#include <algorithm>
#include <cmath>
#include <tuple>

#include "../errors.hpp"

namespace ead::templates {

std::vector<Route> routes_of(const Template& owner, const Query& query) {
    std::vector<Route> routes;
    for (const Tier& tier : owner.tiers) {
        std::vector<const Bank*> banks = {query.is_exhaustive ? &tier.finest() : &tier.probes};
        for (const Bank& bank : tier.banks)
            if (!query.is_exhaustive || &bank == &tier.finest()) banks.push_back(&bank);
        Route& route = routes.emplace_back(Route{&owner, &tier, {}});
        for (const Bank* bank : banks) {
            const size_t depth = size_t(banks[0]->level - bank->level);
            Stage& stage =
                route.stages.emplace_back(Stage{bank, {}, query.kept[std::min(depth, query.kept.size() - 1)]});
            for (size_t variant = 0; variant < tier.angles.size(); ++variant) {
                // The least NCC with which the variant matches, when the density score is full.
                const double limit = query.is_calibrated ? owner.limit(tier, variant) : owner.least_limit();
                stage.needed.push_back(
                    float(((std::tanh(query.threshold * limit) - 1) / owner.alpha + 1) * bank->slack));
            }
        }
        std::vector<float>& first = route.stages[0].needed;
        first = {*std::min_element(first.begin(), first.end())};  // A peak may be any variant's.
    }
    return routes;
}

std::vector<Route> routes_of(const std::vector<Template>& templates, const Query& query) {
    std::vector<Route> routes;
    for (const Template& owner : templates)
        for (Route& route : routes_of(owner, query)) routes.push_back(std::move(route));
    return routes;
}

std::vector<Found> search(Engine& engine, const Picture& picture, const std::vector<Route>& routes, const Area& area,
                          std::vector<Map>* maps) {
    std::vector<Arrival> arrivals = engine.descend(picture, routes, area, maps);
    std::sort(arrivals.begin(), arrivals.end(), [](const Arrival& a, const Arrival& b) {
        return std::tie(a.route, a.y, a.x, a.scores) < std::tie(b.route, b.y, b.x, b.scores);
    });
    std::vector<Found> found;
    for (const Arrival& arrival : arrivals) {
        Found& each = found.emplace_back(Found{&routes[arrival.route], arrival.x, arrival.y, {}});
        const double alpha = each.route->owner->alpha;
        for (float score : arrival.scores) {
            each.similarities.push_back(alpha * score + (1 - alpha) * arrival.density);
            if (!std::isfinite(each.similarities.back()))
                fail(EDGE_AD_BACKEND_ERROR, "template search gave a score that is not finite");
        }
    }
    return found;
}

}  // namespace ead::templates
