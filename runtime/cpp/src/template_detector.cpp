#include "template_detector.hpp"

#include <algorithm>

#include "backends/choice.hpp"
#include "templates/matches.hpp"
#include "templates/reading.hpp"
#include "templates/self_check.hpp"
#include "templates/view.hpp"

#ifdef EDGE_AD_KERNELS
// What nvcc made of kernels.cu.
asm(".pushsection .rodata\n.balign 16\n.local edge_ad_kernels\nedge_ad_kernels:\n.incbin \"" EDGE_AD_KERNELS
    "\"\n.popsection");
extern "C" __attribute__((visibility("hidden"))) const char edge_ad_kernels[];
#endif

namespace ead {
namespace {

constexpr int SAMPLES = 64;  // along each side
constexpr double WHITE_QUANTILE = 0.99;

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

const void* compiled_kernels() {
#ifdef EDGE_AD_KERNELS
    return edge_ad_kernels;
#else
    throw Unavailable("this libedge_ad cannot search templates on a GPU; build it with -DEDGE_AD_CUDA=ON");
#endif
}

std::vector<Region> regions_of(const std::vector<templates::Match>& matches) {
    std::vector<Region> regions;
    for (const auto& [box, score, label, angle, scale] : matches)
        regions.push_back({{box.x, box.y, box.width, box.height}, score, label, angle, scale});
    return regions;
}

std::vector<templates::Match> matches_of(const std::vector<Region>& regions) {
    std::vector<templates::Match> matches;
    for (const auto& [box, score, label, angle, scale] : regions)
        matches.push_back({{box.x, box.y, box.width, box.height}, score, label, angle, scale});
    return matches;
}

}  // namespace

TemplateDetector::TemplateDetector(const Field& manifest, const FrameFormat* frames, double threshold)
    : templates_(templates::read_templates(manifest["templates"])), frames_(frames), threshold_(threshold) {
    for (bool exhaustive : {false, true}) routes_[exhaustive] = routes_of(templates_, {threshold, exhaustive});
    if (frames) {
        bits_ = frames->bits, width_ = manifest["search_width"].as<int>();
        return;
    }
    for (const templates::Template& each : templates_) views_.push_back(each.view);
    // Too few bits cost nothing, since a frame gets those it needs. Too many would darken it below the floor.
    for (const Field& each : manifest["templates"].items())
        if (const int bits = each["bits"].as<int>(); bits > 8) bits_ = bits_ > 8 ? std::min(bits_, bits) : bits;
}

void TemplateDetector::open(const std::string& asked, int threads, std::string& warnings) {
    std::vector<std::string> names = {asked == "cpu" ? "cpu" : "cuda"};
    if (asked == "auto") names.push_back("cpu");
    make_engine = first_that_works(names, "templates", warnings, [&](const std::string& name) {
        backend = name;
        if (name == "cpu") return open_cpu(templates_, threads);
        const templates::EngineMaker maker = open_cuda(templates_, compiled_kernels());
        const auto engine = maker();
        check_against_cpu(templates_, *engine), check_probes(templates_, *engine);
        return maker;
    });
}

void TemplateDetector::verify() const { check_probes(templates_, *make_engine()); }

cv::Mat TemplateDetector::searched(const Frame& frame) const {
    const templates::Size size = searched_size({frame.pixels.cols, frame.pixels.rows}, views_, width_);
    const cv::Mat pixels = frame.pixels.channels() == 1 ? frame.pixels : to_bgr(frame.pixels, frame.is_rgb);
    // One example is poor proof of a camera's depth.
    const int bits = !frames_ && pixels.depth() == CV_16U ? std::max(bits_, bits_in_use(pixels)) : bits_;
    return resized(to_8_bits(pixels, bits), {size.width, size.height});
}

void TemplateDetector::judge(const Frame& frame, templates::Engine& engine, bool exhaustive, Verdict& verdict) const {
    const cv::Mat pixels = searched(frame);
    const templates::Picture picture = {pixels.data, pixels.cols, pixels.rows, pixels.channels(), pixels.step};
    check_colour(picture, templates_);
    if (const char* fault = frames_ ? nullptr : fault_of(picture, templates_)) {
        verdict.everywhere = verdict.score = templates::FAULT_SCORE * threshold_;
        verdict.fault = {{{}, verdict.source}, verdict.score, fault};
    }
    templates::Area area = {};
    if (frames_ && frames_->has_roi()) {
        const cv::Rect crop = frames_->crop_box(pixels.size());
        const cv::Mat& roi = frames_->roi;
        area = {crop.x, crop.y, std::max(crop.width, 1), std::max(crop.height, 1), roi.data, roi.cols, roi.rows};
    }
    auto matches = best_matches(search(engine, picture, routes_[exhaustive], area), threshold_,
                                {pixels.cols, pixels.rows}, {verdict.source.width, verdict.source.height});
    verdict.candidates = regions_of(matches);
    for (const Region& candidate : verdict.candidates) verdict.score = std::max(verdict.score, candidate.score);
    if (!matches.empty() && matches[0].score > threshold_)
        verdict.regions = regions_of(name_regions(matches_of(verdict.regions), matches));
}

void raise_dome(cv::Mat1f under, double score) {
    const auto profile = [](int side) {
        cv::Mat1d heights(1, side);
        for (int place = 0; place < side; ++place)
            heights(place) = std::sqrt(std::sin(CV_PI * (place + 1) / (side + 1)));
        return cv::Mat1d(heights / highest(heights));
    };
    const cv::Mat1d down = profile(under.rows), across = profile(under.cols);
    for (int y = 0; y < under.rows; ++y)
        for (int x = 0; x < under.cols; ++x) under(y, x) = std::max(under(y, x), float(score * down(y) * across(x)));
}

}  // namespace ead
