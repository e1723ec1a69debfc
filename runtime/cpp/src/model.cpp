#include "model.hpp"

#include "limits.hpp"

namespace ead {
namespace {

constexpr int FORMAT_VERSION = 5;

void read_model(const std::string& path, Model& model) {
    const Archive archive(path);
    const auto json = nlohmann::json::parse(archive.read("manifest.json", MAX_MANIFEST_BYTES));
    expect(json.at("format") == "edge-ad" && json.at("version").is_number_unsigned() && json["version"] > 0,
           "it has another format");
    if (json["version"] > FORMAT_VERSION)
        fail(EDGE_AD_MODEL_ERROR, "it has format version ", json["version"], ", newer than the ", FORMAT_VERSION,
             " that this edge-ad reads; upgrade edge-ad");
    if (json["version"] < FORMAT_VERSION)
        fail(EDGE_AD_MODEL_ERROR, "it has the older format version ", json["version"],
             "; run edge-ad upgrade on it on a PC, and copy it back");
    check_schema(json);
    const Field manifest(archive, json);
    model.id = manifest["id"].text();
    const bool has_templates = !manifest["templates"].items().empty();
    if (!manifest["cascade"].is_null())
        model.cascade = std::make_unique<Cascade>(archive, manifest["cascade"], has_templates, model.threshold);
    if (has_templates)
        model.detector = std::make_unique<TemplateDetector>(manifest, model.cascade ? &model.cascade->frames : nullptr,
                                                            model.threshold);
    if (!model.cascade && !model.detector) fail(EDGE_AD_MODEL_ERROR, "it is empty: fit it, or add a template");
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
    if (detector) detector->open(settings.backend, chosen_threads(settings.threads), warnings);
}

void Model::verify() const {
    if (cascade) cascade->verify();
    if (detector) detector->verify();
}

Inspector::Inspector(std::shared_ptr<const Model> model) : model_(std::move(model)) {
    if (model_->cascade) driver_ = model_->cascade->make_driver();
    if (model_->detector) engine_ = model_->detector->make_engine();
}

Verdict Inspector::inspect(const Frame& frame, bool all_stages, bool exhaustive) {
    Verdict verdict = driver_ ? model_->cascade->judge(frame, *driver_, all_stages) : Verdict();
    verdict.source = frame.pixels.size();
    verdict.everywhere = verdict.score;
    if (engine_) model_->detector->judge(frame, *engine_, exhaustive, verdict);
    if (verdict.fault) verdict.regions.insert(verdict.regions.begin(), *verdict.fault);
    return verdict;
}

void Inspector::heatmap(const Verdict& verdict, cv::Mat& target) const {
    if (verdict.map)
        verdict.map->heatmap(target);
    else
        target = verdict.everywhere;
    for (const Region& candidate : verdict.candidates) raise_dome(target(candidate.box), candidate.score);
    if (model_->cascade) model_->cascade->frames.clear_outside_roi(target);
}

}  // namespace ead
