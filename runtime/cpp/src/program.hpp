// A cascade's steps, which pass tensors on by name. docs/model-file.md explains each field.
#pragma once

#include <map>
#include <set>

#include "manifest.hpp"

namespace ead {

using Limits = std::map<std::string, std::vector<float>>;

struct Step {
    std::string kind, name, when;
    std::vector<std::string> inputs, outputs, checked;
    int rounds;

    bool is_graph() const { return kind == "graph" || kind == "stage"; }
};

struct Program {
    explicit Program(const Field& given);
    // `written` names what the driver loads. A tensor that nothing wrote would hold the last frame's values.
    void check_order(std::set<std::string> written) const;
    bool has_shape(const std::string& tensor, const std::vector<int64_t>& shape) const;

    std::vector<Step> steps;
    std::map<std::string, std::vector<int64_t>> shapes;
    std::set<std::string> pictures;  // the tensors of uint8; all others are float32
};

}  // namespace ead
