// Templates from a manifest, or from Python's dataclasses of the same names.
// A `Field` has operator[], items(), is_null(), as<Value>() and bytes().
#pragma once

#include "family.hpp"

namespace ead::templates {

using Pair = std::array<double, 2>;

template <class Field, class Value>
void fill(Value& target, const Field& given) {
    target = given.template as<Value>();
}

template <class Field>
double read_number(const Field& given) {
    return given.template as<double>();
}

template <class Field>
Size read_size(const Field& given) {
    const auto sides = given.is_null() ? std::array<int, 2>() : given.template as<std::array<int, 2>>();
    return {sides[0], sides[1]};
}

template <class Field>
Bank read_bank(const Field& given) {
    return {channel_named(given["channel"].template as<std::string>()),
            given["level"].template as<int>(),
            given["pixels"].bytes(),
            given["masks"].bytes(),
            read_number(given["floor"]),
            read_number(given["slack"])};
}

template <class Field>
Tier read_tier(const Field& given) {
    const Field tail = given["tail"];
    Tier tier{read_number(given["scale"]),
              given["angles"].template as<std::vector<double>>(),
              given["usual"].template as<std::vector<double>>(),
              read_number(given["spread"]),
              {tail["bright"].template as<bool>(), read_number(tail["share"]), read_number(tail["length"])},
              read_bank(given["probes"]),
              {}};
    for (const Field& bank : given["banks"].items()) tier.banks.push_back(read_bank(bank));
    return tier;
}

template <class Field>
View read_view(const Field& given) {
    View view = {read_size(given["size_wh"]), read_size(given["least_wh"]), 0, 0, {}, {}, 0, 0, 0};
    fill(view.most_width, given["most_width"]);
    fill(view.step, given["step"]);
    fill(view.focus, given["focus"]);
    fill(view.edges, given["edges"]);
    fill(view.detail, given["detail"]);
    fill(view.flat, given["flat"]);
    fill(view.uniform, given["uniform"]);
    return view;
}

template <class Field>
std::vector<Template> read_templates(const Field& listed) {
    std::vector<Template> templates;
    for (const Field& given : listed.items()) {
        Template& added = templates.emplace_back();
        fill(added.name, given["name"]);
        fill(added.alpha, given["alpha"]);
        fill(added.deviations, given["deviations"]);
        fill(added.has_tinted_scene, given["has_tinted_scene"]);
        fill(added.blank_light, given["blank_light"]);
        added.view = read_view(given["view"]);
        for (const Field& tier : given["tiers"].items()) added.tiers.push_back(read_tier(tier));
        if (const Field probe = given["probe_frame"]; !probe.is_null())  // It has none while it is being made.
            added.probe_frame = {probe["picture"].bytes(), probe["zoom"].template as<int>(),
                                 read_number(probe["similarity"]), probe["place_xy"].template as<Pair>()};
        check(added);
    }
    return templates;
}

}  // namespace ead::templates
