// edge_ad.h for C++17: handles that free themselves, results that own their data, and errors as exceptions.
//
//     const edge_ad::Model model("part.ead");  // one for all threads
//     edge_ad::Inspector inspector(model);     // one for each thread
//     const edge_ad::Result result = inspector.inspect({pixels, width, height, stride, EDGE_AD_BGR8});
#pragma once

#include <memory>
#include <optional>
#include <stdexcept>
#include <string>
#include <vector>

#include "edge_ad.h"

namespace edge_ad {

// A frame that threw was not judged, and is not good.
struct Error : std::runtime_error {
    explicit Error(edge_ad_status failure) : std::runtime_error(edge_ad_error()), status(failure) {}
    edge_ad_status status;
};

struct Options : edge_ad_options {
    Options() : edge_ad_options(EDGE_AD_DEFAULT_OPTIONS) {}
};

struct Frame {
    const void* pixels;
    int width, height;
    size_t stride;  // in bytes
    edge_ad_format format;
};

struct Region {
    int x, y, width, height;
    double score;
    std::string label;
    double angle, scale;  // of a template's match; scale is 0 for any other region
};

struct Pose {
    double x, y, angle;
};

struct Result {
    bool defective = true;  // until a frame is judged
    int stages = 0;
    double score = 0, ms = 0;
    std::string reason;  // empty for a good part
    std::vector<Region> regions;
    std::optional<Pose> pose;
};

namespace detail {

inline void check(edge_ad_status status) {
    if (status != EDGE_AD_OK) throw Error(status);
}

inline std::string text(const char* given) { return given ? given : ""; }

}  // namespace detail

class Model {
public:
    explicit Model(const std::string& path, const Options& options = {}) {
        edge_ad_model* opened = nullptr;
        detail::check(edge_ad_model_open(path.c_str(), &options, &opened));
        handle_.reset(opened);
    }

    std::string backend() const { return detail::text(edge_ad_model_backend(get())); }
    std::string template_backend() const { return detail::text(edge_ad_model_template_backend(get())); }
    std::string id() const { return detail::text(edge_ad_model_id(get())); }
    std::string warnings() const { return detail::text(edge_ad_model_warnings(get())); }
    void verify() const { detail::check(edge_ad_model_verify(get())); }
    const edge_ad_model* get() const { return handle_.get(); }

private:
    std::unique_ptr<edge_ad_model, void (*)(edge_ad_model*)> handle_{nullptr, edge_ad_model_free};
};

// One thread's state. It may outlive its Model.
class Inspector {
public:
    explicit Inspector(const Model& model) {
        edge_ad_state* created = nullptr;
        detail::check(edge_ad_state_create(model.get(), &created));
        handle_.reset(created);
    }

    Result inspect(const Frame& frame, uint32_t flags = 0) {
        const edge_ad_result* found = nullptr;
        detail::check(edge_ad_inspect(handle_.get(), frame.pixels, frame.width, frame.height, frame.stride,
                                      frame.format, flags, &found));
        pixels_ = size_t(frame.width) * size_t(frame.height);
        Result result{
            found->defective != 0, found->stages, found->score, found->ms, detail::text(found->reason), {}, {}};
        for (int index = 0; index < found->region_count; ++index) {
            const edge_ad_region& each = *found->regions[index];
            result.regions.push_back(
                {each.x, each.y, each.width, each.height, each.score, each.label, each.angle, each.scale});
        }
        if (found->has_pose) result.pose = Pose{found->pose_x, found->pose_y, found->pose_angle};
        return result;
    }

    // A score for each pixel of the last frame, row by row.
    std::vector<float> heatmap() const {
        std::vector<float> scores(pixels_);
        detail::check(edge_ad_heatmap(handle_.get(), scores.data(), scores.size()));
        return scores;
    }

private:
    std::unique_ptr<edge_ad_state, void (*)(edge_ad_state*)> handle_{nullptr, edge_ad_state_free};
    size_t pixels_ = 0;
};

}  // namespace edge_ad
