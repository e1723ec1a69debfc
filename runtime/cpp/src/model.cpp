#include "model.hpp"

#include "limits.hpp"
#include "templates/matches.hpp"

namespace ead {
namespace {

constexpr int FORMAT_VERSION = 4, FIRST_WITH_TEMPLATES = 3;

void read_model(const std::string& path, Model& model) {
    const Archive archive(path);
    const auto json = nlohmann::json::parse(archive.read("manifest.json", MAX_MANIFEST_BYTES));
    const Field manifest(archive, json);
    expect(manifest["format"].text() == "edge-ad", "it has another format");
    const int version = manifest["version"].whole(1, 1'000'000'000);
    if (version > FORMAT_VERSION)
        fail(EDGE_AD_MODEL_ERROR, "it has format version ", version, ", newer than the ", FORMAT_VERSION,
             " that this edge-ad reads; upgrade edge-ad");
    if (manifest.has("id")) model.id = manifest["id"].text();
    const bool has_templates = version >= FIRST_WITH_TEMPLATES && !manifest["templates"].items(0, INT_MAX).empty();
    // Only null means no cascade. If a lost key did too, its defects would pass.
    if (!manifest["preparation"].is_null()) model.cascade = std::make_unique<Cascade>(archive, manifest, has_templates);
    if (has_templates)
        model.detector = std::make_unique<Detector>(manifest, model.cascade ? &model.cascade->preparation : nullptr);
    if (!model.cascade && !model.detector) fail(EDGE_AD_MODEL_ERROR, "it is empty: fit it, or add a template");
}

// A dome of the candidate's score over its box.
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

}  // namespace

Model::Model(const std::string& path, const Settings& settings) : threshold(settings.threshold) {
    try {
        read_model(path, *this);
    } catch (const Failure& failure) {
        fail(failure.status, "cannot open the model ", path, ": ", failure.what());
    } catch (const std::bad_alloc&) {
        throw;
    } catch (const std::exception& error) {
        fail(EDGE_AD_MODEL_ERROR, "cannot open the model ", path, ": it is damaged, cut off or not an edge-ad model (",
             error.what(), ")");
    }
    if (cascade) cascade->open(settings, warnings);
    if (detector) detector->open(settings.backend, warnings);
}

void Model::verify() const {
    if (cascade) cascade->verify();
    if (detector) detector->verify();
}

Inspector::Inspector(std::shared_ptr<const Model> model) : model_(std::move(model)) {
    if (model_->cascade) tensors_ = std::make_unique<Tensors>(*model_->cascade->network);
    if (model_->detector) engine_ = model_->detector->make_engine();
}

Verdict Inspector::inspect(const Frame& frame, bool all_stages, bool exhaustive) {
    const double threshold = model_->threshold;
    Verdict verdict = tensors_ ? model_->cascade->judge(frame, *tensors_, threshold, all_stages) : Verdict();
    verdict.source = frame.pixels.size();
    if (engine_) {
        const cv::Mat picture = model_->detector->picture(frame);
        if (!tensors_ && model_->detector->is_blank(picture))
            verdict.add_fault("blank", {{}, verdict.source}, threshold);
        verdict.candidates = model_->detector->find(picture, verdict.source, *engine_, threshold, exhaustive);
    }
    verdict.everywhere = verdict.score;
    std::vector<Region> matches;
    for (const Region& candidate : verdict.candidates) {
        verdict.score = std::max(verdict.score, candidate.score);
        if (candidate.score > threshold) matches.push_back(candidate);
    }
    const auto after_fault = verdict.regions.begin() + verdict.has_fault;
    const std::vector<Region> named = name_regions({after_fault, verdict.regions.end()}, matches);
    verdict.regions.erase(after_fault, verdict.regions.end());
    verdict.regions.insert(verdict.regions.end(), named.begin(), named.end());
    if (!verdict.regions.empty() && verdict.regions[0].scale > 0) verdict.reason = "template";
    return verdict;
}

void Inspector::heatmap(const Verdict& verdict, cv::Mat& target) const {
    if (verdict.map.empty())
        target = verdict.everywhere;
    else
        verdict.placement.heatmap(verdict.map, target);
    for (const Region& candidate : verdict.candidates) raise_dome(target(candidate.box), candidate.score);
    if (model_->cascade) model_->cascade->preparation.clear_outside_roi(target);
}

}  // namespace ead
