#include "cascade.hpp"

#include "backends/choice.hpp"
#include "backends/engine_folder.hpp"
#include "limits.hpp"

namespace ead {
namespace {

// The values of the tensor `verdict`.
enum { SCORE, REASON, LABEL, HAS_PART, HAS_POSE, POSE_X, POSE_Y, POSE_ANGLE, TO_CROP, VERDICT_SIZE = TO_CROP + 6 };

// The float on either side, so that the graphs decide as doubles would.
std::vector<float> around(double threshold) {
    const float nearest = float(threshold);
    return {nearest > threshold ? std::nextafter(nearest, 0.f) : nearest,
            nearest < threshold ? std::nextafter(nearest, HUGE_VALF) : nearest};
}

}  // namespace

Cascade::Cascade(const Archive& archive, const Field& given, bool has_templates, double threshold)
    : frames(given["frames"]),
      program_(given["program"]),
      axes_{Axis(given["canvas"].items()[0]), Axis(given["canvas"].items()[1])},
      boxing_(given["boxing"]),
      reasons_(given["reasons"].as<decltype(reasons_)>()),
      limits_(given["limits"].as<Limits>()),
      threshold_(threshold) {
    limits_["threshold"] = around(threshold);
    int number = 0;
    for (const Field& exits : given[has_templates ? "shared_exits" : "exits"].items())
        limits_[joined("exits", ++number)] = {exits["threshold"].as<float>(), exits["accept_below"].as<float>(),
                                              exits["reject_above"].as<float>()};
    std::set<std::string> loaded = {"scaled"};
    if (!frames.roi.empty()) loaded.insert("roi");
    for (const std::string& name : loaded)
        expect(program_.has_shape(name, {frames.scaled.height, frames.scaled.width, 3}), name, " has another size");
    for (const auto& limit : limits_) loaded.insert(limit.first);
    program_.check_order(loaded);
    expect(program_.has_shape("verdict", {VERDICT_SIZE}), "the verdict's shape is not valid");
    expect(program_.has_shape("sharp_map", program_.shapes.at("map")), "the sharp map's shape is not valid");
    const double stride = axes_[0].tile.back() / double(program_.shapes.at("map").at(1));
    expect(stride >= 1 && axes_[1].tile.back() == stride * double(program_.shapes.at("map")[0]),
           "the canvas is not the map's");
    for (const Field& probe : given["probe_frames"].items()) probe_frames_.emplace_back(probe, program_);
    std::array<uint32_t, 4> sums{};  // However many looks there are, the key must fit in a file's name.
    for (const Step& step : program_.steps) {
        if (step.is_graph() && !graphs_.count(step.name))
            graphs_[step.name] = archive.read(step.name + ".onnx", MAX_MODEL_BYTES);
        if (step.kind != "stage") continue;
        uint32_t& sum = sums[stages_++ % sums.size()];
        sum = 31 * sum + archive.checksum(step.name + ".onnx");
    }
    for (const uint32_t sum : sums) stages_key_ += cv::format("%08x", sum);
}

void Cascade::open(const Settings& settings, std::string& warnings) {
    const OnnxRuntime& runtime = OnnxRuntime::load(settings.onnxruntime);
    std::vector<std::string> names = {settings.backend};
    if (settings.backend == "auto") names = {"tensorrt", "cuda", "cpu"};
    first_that_works(names, "the cascade", warnings, [&](const std::string& name) {
        name == "cpu" ? open_on_cpu(runtime, settings.threads) : open_on_gpu(runtime, name, settings.builds_engines);
    });
    graphs_.clear();
}

void Cascade::open_on_cpu(const OnnxRuntime& runtime, int threads) try {
    network = std::make_unique<Network>(runtime, program_, graphs_, "cpu", threads);
    const auto driver = make_driver();
    driver->load("scaled", cv::Mat::zeros(frames.scaled, CV_8UC3));
    for (const Step& step : program_.steps) driver->run(step);
} catch (const std::bad_alloc&) {
    throw;
} catch (const std::exception& error) {
    fail(EDGE_AD_MODEL_ERROR, "the model is damaged: its graphs do not load and run (", error.what(), ")");
}

void Cascade::open_on_gpu(const OnnxRuntime& runtime, const std::string& backend, bool builds) {
    require_provider(runtime, backend);
    const OpenIn open_in = [&](const std::filesystem::path& engines) {
        network = std::make_unique<Network>(runtime, program_, graphs_, backend, 1, engines);
        verify();
    };
    const std::string key = stages_key_ + "-" + runtime.version;
    if (backend != "tensorrt")
        open_in({});
    else if (builds)
        build_engines(key, stages_, open_in);
    else
        use_engines(key, open_in);
}

void Cascade::verify() const {
    for (const ProbeFrame& probe : probe_frames_) probe.check(*network, frames);
}

std::unique_ptr<Driver> Cascade::make_driver() const {
    auto driver = std::make_unique<Driver>(*network, frames.roi);
    driver->load(limits_);
    return driver;
}

Verdict Cascade::judge(const Frame& frame, Driver& driver, bool all_stages) const {
    Verdict verdict;
    driver.load("scaled", frames.scale(frame));
    verdict.stages = driver.run(all_stages);
    const cv::Mat1f values = driver.read("verdict"), scores = driver.read("map").clone();
    const cv::Mat1f sharp = values(LABEL) ? cv::Mat1f(driver.read("sharp_map")) : scores;  // Only boxes need it.
    // The map is checked too, since an engine's maximum may step over a NaN.
    if (!cv::checkRange(values) || !cv::checkRange(scores) || !cv::checkRange(sharp))
        fail(EDGE_AD_BACKEND_ERROR, "stage ", verdict.stages, " gave a score that is not finite on the ",
             network->backend, " backend");
    const auto name_of = [&](int field) -> const std::string& {
        if (!(values(field) >= 1 && values(field) <= float(reasons_.size())))
            fail(EDGE_AD_BACKEND_ERROR, "the verdict has no reason that the model names");
        return reasons_[size_t(values(field)) - 1];
    };
    const cv::Rect crop = frames.crop_box(frame.pixels.size());
    verdict.score = values(SCORE);
    if (values(HAS_POSE))
        verdict.pose = {double(values(POSE_X)) * crop.width, double(values(POSE_Y)) * crop.height, values(POSE_ANGLE)};
    if (values(HAS_PART)) {
        const float* m = &values(TO_CROP);
        const cv::Matx33d to_crop(m[0], m[1], m[2], m[3], m[4], m[5], 0, 0, 1);
        verdict.map = {scores, &axes_, cv::Matx23d(crop.width, 0, crop.x, 0, crop.height, crop.y) * to_crop,
                       frame.pixels.size()};
        if (values(LABEL)) verdict.regions = verdict.map->regions(sharp, threshold_, boxing_, name_of(LABEL));
    }
    if (values(REASON) ? values(REASON) != values(LABEL) || verdict.regions.empty() : verdict.score > threshold_)
        verdict.fault = {crop, verdict.score, name_of(REASON)};
    return verdict;
}

}  // namespace ead
