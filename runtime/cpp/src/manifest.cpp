#include "manifest.hpp"

#include <cstring>
#include <numeric>

#include "limits.hpp"
#include "schema.hpp"

namespace ead {
namespace {

using nlohmann::json;

constexpr double LARGEST = 1e30;  // of any number

bool is_among(const json& value, const json& choices) {
    return std::find(choices.begin(), choices.end(), value) != choices.end();  // A lone value is its own list.
}

void check(const json& value, const json& given, const json& definitions, const std::string& path) {
    const std::string link = given.value("$ref", "");
    const json& rule = link.empty() ? given : definitions.at(link.substr(link.rfind('/') + 1));
    const json& types = (given.contains("type") ? given : rule).at("type");
    const bool has_type =
        is_among(value.type_name(), types) || (value.is_number_integer() && is_among("integer", types));
    if (!has_type || (rule.contains("enum") && !is_among(value, rule["enum"])))
        expect(false, "expected ", rule.value("enum", types), " at ", path);
    if (value.is_number() || value.is_array()) {
        const bool is_list = value.is_array();
        const double least = rule.value(is_list ? "minItems" : "minimum", -LARGEST);
        const double most = rule.value(is_list ? "maxItems" : "maximum", LARGEST);
        const double size = is_list ? double(value.size()) : value.get<double>();
        expect(least <= size && size <= most, "expected ", least, " to ", most, is_list ? " items" : "", " at ", path);
    }
    if (!value.is_structured()) return;
    if (rule.contains("properties")) {
        for (const auto& [key, inner] : rule["properties"].items()) {
            expect(value.contains(key), path, "/", key, " is missing");
            check(value[key], inner, definitions, path + "/" + key);
        }
    } else if (const char* each = value.is_array() ? "items" : "additionalProperties"; rule.contains(each)) {
        for (const auto& [key, item] : value.items()) check(item, rule[each], definitions, path + "/" + key);
    }
}

}  // namespace

void check_schema(const json& manifest) {
    const json schema = json::parse(MANIFEST_SCHEMA);
    check(manifest, schema, schema.at("$defs"), "");
}

std::vector<Field> Field::items() const {
    std::vector<Field> found;
    for (const auto& item : *value_) found.emplace_back(*archive_, item, path_ + "/" + std::to_string(found.size()));
    return found;
}

templates::Bytes Field::bytes() const {
    const cv::Mat values = array(CV_8U);
    return {{values.datastart, values.dataend}, as<std::array<int, 3>>()};
}

cv::Mat Field::array(int type) const {
    auto shape = as<std::vector<int>>();
    const std::string name = path_.substr(1) + ".bin", content = archive_->read(name, MAX_MODEL_BYTES);
    const size_t bytes = std::accumulate(shape.begin(), shape.end(), size_t(CV_ELEM_SIZE1(type)), std::multiplies());
    const bool has_channels = CV_MAT_CN(type) > 1;
    expect(content.size() == bytes && (!has_channels || shape.back() == CV_MAT_CN(type)), name, " has another size");
    const int columns = shape[shape.size() - 1 - has_channels];
    cv::Mat values(int(bytes / CV_ELEM_SIZE(type) / columns), columns, type);
    std::memcpy(values.data, content.data(), bytes);
    expect(values.depth() == CV_8U || cv::checkRange(values), name, " is not finite");
    return values;
}

}  // namespace ead
