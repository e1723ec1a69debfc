// A model's manifest. What is wrong with one is thrown as a std::exception.
#pragma once

#include <nlohmann/json.hpp>
#include <opencv2/core.hpp>
#include <vector>

#include "archive.hpp"
#include "templates/family.hpp"

namespace ead {

// Checks each value against manifest.schema.json, which the Python runtime reads too.
void check_schema(const nlohmann::json& manifest);

// One value of a checked manifest. Its path names the entries of its arrays.
class Field {
public:
    Field(const Archive& archive, const nlohmann::json& value, std::string path = "")
        : archive_(&archive), value_(&value), path_(std::move(path)) {}

    bool is_null() const { return value_->is_null(); }
    Field operator[](const char* key) const { return {*archive_, value_->at(key), path_ + "/" + key}; }
    std::vector<Field> items() const;

    template <class Value>
    Value as() const {
        return value_->get<Value>();
    }
    double number() const { return as<double>(); }
    std::string text() const { return is_null() ? "" : as<std::string>(); }
    cv::Vec2d pair() const { return {value_->at(0), value_->at(1)}; }
    cv::Size size() const { return {value_->at(0), value_->at(1)}; }

    // The array whose shape this is. Its axes are stacked into rows, but for the columns and any channels.
    cv::Mat array(int type) const;
    templates::Bytes bytes() const;  // ... of three axes, for the template core

private:
    const Archive* archive_;
    const nlohmann::json* value_;
    std::string path_;
};

}  // namespace ead
