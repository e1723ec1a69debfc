#include "program.hpp"

#include <numeric>

#include "limits.hpp"

namespace ead {

Program::Program(const Field& given)
    : shapes(given["tensors"].as<decltype(shapes)>()), pictures(given["pictures"].as<decltype(pictures)>()) {
    using Names = std::vector<std::string>;
    for (const Field& step : given["steps"].items())
        steps.push_back({step["kind"].text(), step["name"].text(), step["when"].text(), step["inputs"].as<Names>(),
                         step["outputs"].as<Names>(), step["checked"].as<Names>(), step["rounds"].as<int>()});
    double values = 0;
    for (const auto& [name, shape] : shapes)
        values += std::accumulate(shape.begin(), shape.end(), 1.0, std::multiplies());
    expect(values <= MAX_TENSOR_VALUES, "its tensors are too large");
    for (const std::string& name : pictures)
        expect(shapes.at(name).size() == 3 && shapes.at(name)[2] == 3, "the picture ", name, " is not valid");
}

void Program::check_order(std::set<std::string> written) const {
    const auto count = [](const std::vector<std::string>& names, const std::set<std::string>& among) {
        return size_t(std::count_if(names.begin(), names.end(), [&](const auto& name) { return among.count(name); }));
    };
    // What a flag's steps write is only for those steps, and for those of a flag that they set.
    std::map<std::string, std::set<std::string>> by_flag;
    for (const Step& step : steps) by_flag[step.when];
    for (const auto& [kind, name, when, inputs, outputs, checked, rounds] : steps) {
        const auto require = [step = name](bool holds) { expect(holds, "the step ", step, " is not valid"); };
        std::set<std::string>& ready = when.empty() ? written : by_flag[when];
        if (!when.empty()) ready.insert(written.begin(), written.end());
        require(count(inputs, ready) == inputs.size() &&
                count(checked, {outputs.begin(), outputs.end()}) == checked.size());
        require(when.empty() || written.count(when));
        require((count(outputs, {"done"}) > 0) == (kind == "stage"));
        require(rounds == 1 || (outputs.size() > 1 && has_shape(inputs.at(0), shapes.at(outputs[0]))));
        if (kind == "resize" || kind == "warp")
            require(inputs.size() == 1u + (kind == "warp") && pictures.count(inputs[0]) &&
                    pictures.count(outputs.at(0)));
        for (const std::string& output : outputs) require(shapes.count(*ready.insert(output).first));
        for (const std::string& output : outputs)
            if (output != when && by_flag.count(output)) by_flag[output].insert(ready.begin(), ready.end());
    }
    expect(written.count("verdict") && written.count("map") && written.count("sharp_map"), "no step gives the verdict");
}

bool Program::has_shape(const std::string& tensor, const std::vector<int64_t>& shape) const {
    return shapes.count(tensor) && shapes.at(tensor) == shape;
}

}  // namespace ead
