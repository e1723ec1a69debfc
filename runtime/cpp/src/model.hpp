// An open model, which no call changes, and one thread's inspector of it.
#pragma once

#include "cascade.hpp"
#include "template_detector.hpp"

namespace ead {

struct Model {
    Model(const std::string& path, const Settings& settings);
    void verify() const;

    double threshold;
    std::unique_ptr<Cascade> cascade;
    std::unique_ptr<TemplateDetector> detector;
    std::string id, warnings;
};

class Inspector {
public:
    explicit Inspector(std::shared_ptr<const Model> model);

    Verdict inspect(const Frame& frame, bool all_stages, bool exhaustive);
    void heatmap(const Verdict& verdict, cv::Mat& target) const;

private:
    std::shared_ptr<const Model> model_;
    std::unique_ptr<Driver> driver_;
    std::unique_ptr<templates::Engine> engine_;
};

}  // namespace ead
