#include "detector.hpp"

#include <algorithm>

#include "../backends/choice.hpp"
#include "../limits.hpp"
#include "matches.hpp"
#include "self_check.hpp"

namespace ead {
namespace {

constexpr int SAMPLES = 64;  // along each side
constexpr double SAME_SIZE = 0.02, WHITE_QUANTILE = 0.99;

cv::Mat sparse_sample(const cv::Mat& picture) {
    const int down = std::max(picture.rows / SAMPLES, 1) | 1, across = std::max(picture.cols / SAMPLES, 1) | 1;
    cv::Mat sample((picture.rows + down - 1) / down, (picture.cols + across - 1) / across, picture.type());
    for (int y = 0; y < sample.rows; ++y)
        for (int x = 0; x < sample.cols; ++x)
            std::copy_n(picture.ptr(y * down, x * across), picture.elemSize(), sample.ptr(y, x));
    return sample;
}

double quantile(std::vector<double> values, double share) {
    const double place = share * double(values.size() - 1);
    const auto below = values.begin() + ptrdiff_t(place);
    std::nth_element(values.begin(), below, values.end());
    const double above = below + 1 == values.end() ? *below : *std::min_element(below + 1, values.end());
    return *below + (above - *below) * (place - std::floor(place));
}

int bits_in_use(const cv::Mat& frame) {
    const cv::Mat1w values = sparse_sample(frame).reshape(1);
    const double white = quantile({values.begin(), values.end()}, WHITE_QUANTILE);
    int bits = 8;
    while (white >= 1 << bits) bits += 2;
    return bits;
}

// Three equal channels, which is how decoders hand over a mono frame.
bool is_neutral(const cv::Mat& picture) {
    const cv::Mat3b sample = sparse_sample(picture);
    return std::all_of(sample.begin(), sample.end(),
                       [](cv::Vec3b pixel) { return pixel[0] == pixel[1] && pixel[0] == pixel[2]; });
}

}  // namespace

#ifndef EDGE_AD_CUDA
EngineMaker open_cuda(const std::vector<Template>&) {
    throw Unavailable("this libedge_ad cannot search templates on a GPU; build it with -DEDGE_AD_CUDA=ON");
}
#endif

Detector::Detector(const Field& manifest, const FrameFormat* frames) : frames_(frames) {
    for (const Field& given : manifest["templates"].items()) {
        const Template& added = templates_.emplace_back(given);
        for (int index : {0, 1}) blank_light_[index] = std::max(blank_light_[index], added.blank_light[index]);
        // Too few bits cost nothing, since a frame gets those it needs. Too many would darken it below the floor.
        if (added.bits > 8) bits_ = bits_ > 8 ? std::min(bits_, added.bits) : added.bits;
    }
    if (frames) bits_ = frames->bits, width_ = manifest["search_width"].as<int>();
}

void Detector::open(const std::string& asked, std::string& warnings) {
    std::vector<std::string> names = {asked == "cpu" ? "cpu" : "cuda"};
    if (asked == "auto") names.push_back("cpu");
    make_engine = first_that_works(names, "templates", warnings, [&](const std::string& name) {
        const EngineMaker maker = name == "cpu" ? make_cpu_engine : open_cuda(templates_);
        if (name != "cpu") check_against_cpu(templates_, *maker()), check_probe_matches(templates_, *maker());
        backend = name;
        return maker;
    });
}

void Detector::verify() const { check_probe_matches(templates_, *make_engine()); }

cv::Mat Detector::picture(const Frame& frame) const {
    const cv::Mat pixels = frame.pixels.channels() == 1 ? frame.pixels : to_bgr(frame.pixels, frame.is_rgb);
    // One example is poor proof of a camera's depth.
    const int bits = !frames_ && pixels.depth() == CV_16U ? std::max(bits_, bits_in_use(pixels)) : bits_;
    cv::Size size = pixels.size();
    if (width_ && std::abs(double(size.width) / width_ - 1) > SAME_SIZE) {
        const double height = std::max(std::rint(double(size.height) * width_ / size.width), 1.0);
        if (height * width_ > MAX_FRAME_PIXELS)
            fail(EDGE_AD_FRAME_ERROR, "the frame is too large at the templates' width");
        size = {width_, int(height)};
    }
    const cv::Mat made = resized(to_8_bits(pixels, bits), size);
    check_colour(made);
    return made;
}

void Detector::check_colour(const cv::Mat& picture) const {
    for (const Template& each : templates_)
        if (std::none_of(each.tiers.begin(), each.tiers.end(),
                         [](const Tier& tier) { return tier.probes.channel == GREY; }) &&
            (picture.channels() == 1 || (each.has_tinted_scene && is_neutral(picture))))
            fail(EDGE_AD_FRAME_ERROR, "the frame is mono, and the template '", each.name, "' shows only in colour");
}

bool Detector::is_blank(const cv::Mat& picture) const {
    cv::Mat means, deviations;
    cv::meanStdDev(sparse_sample(picture), means, deviations);
    return highest(means) < blank_light_[0] || highest(deviations) < blank_light_[1];
}

std::vector<Region> Detector::find(const cv::Mat& picture, cv::Size source, Engine& engine, double threshold,
                                   bool exhaustive) const {
    Query query{threshold, exhaustive};
    if (frames_ && frames_->has_roi())
        query.counts_at = [crop = frames_->crop_box(picture.size()), &roi = frames_->roi](cv::Point place) {
            if (!crop.contains(place)) return false;
            return roi.empty() || roi.at<uchar>(int(int64_t(place.y - crop.y) * roi.rows / crop.height),
                                                int(int64_t(place.x - crop.x) * roi.cols / crop.width)) > 0;
        };
    std::vector<const Template*> all;
    for (const Template& each : templates_) all.push_back(&each);
    return best_matches(search(all, engine, picture, query), threshold, double(source.width) / picture.cols, source);
}

}  // namespace ead
