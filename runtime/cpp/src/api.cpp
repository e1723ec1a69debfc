// The C functions: arguments are checked here, and no exception gets past.
#include <cxxabi.h>

#include <chrono>
#include <cstdio>
#include <cstring>

#include "edge_ad.h"
#include "model.hpp"

struct edge_ad_model {
    std::shared_ptr<const ead::Model> shared;
};

struct edge_ad_state {
    ead::Inspector inspector;
    std::optional<ead::Verdict> verdict = {};
    std::vector<edge_ad_region> regions = {};
    std::vector<const edge_ad_region*> region_pointers = {};
    edge_ad_result result = {};
};

namespace {

constexpr int MAX_THREADS = 256;

thread_local char last_error[2048];  // It takes no allocation, which may be what failed.

template <class Work>
edge_ad_status guarded(Work work) {
    const auto report = [](edge_ad_status status, const char* cause) {
        std::snprintf(last_error, sizeof last_error, "%s", cause);
        return status;
    };
    try {
        work();
        return EDGE_AD_OK;
    } catch (const ead::Failure& failure) {
        return report(failure.status, failure.what());
    } catch (const std::bad_alloc&) {
        return report(EDGE_AD_OUT_OF_MEMORY, "out of memory");
    } catch (const cv::Exception& error) {
        return report(error.code == cv::Error::StsNoMem ? EDGE_AD_OUT_OF_MEMORY : EDGE_AD_INTERNAL_ERROR, error.what());
    } catch (const std::exception& error) {
        return report(EDGE_AD_INTERNAL_ERROR, error.what());
    } catch (const abi::__forced_unwind&) {  // pthread_cancel, which would abort the process if it were held up
        throw;
    } catch (...) {
        return report(EDGE_AD_INTERNAL_ERROR, "an unknown exception");
    }
}

template <class Pointer>
Pointer* required(Pointer* pointer, const char* name) {
    if (!pointer) ead::fail(EDGE_AD_INPUT_ERROR, "the argument ", name, " is null");
    return pointer;
}

ead::Settings settings_of(const edge_ad_options* options) {
    if (!options) return {};
    // A later version takes the sizes of all before it too.
    if (options->size != sizeof *options)
        ead::fail(EDGE_AD_INPUT_ERROR,
                  "the options have an unknown size: start from EDGE_AD_DEFAULT_OPTIONS, and use a "
                  "library no older than the header");
    const std::string backend = options->backend ? options->backend : "auto";
    if (backend != "auto" && backend != "tensorrt" && backend != "cuda" && backend != "cpu")
        ead::fail(EDGE_AD_BACKEND_ERROR, "the backend '", backend,
                  "' is not available: choose from auto, tensorrt, cuda, cpu");
    if (!(options->threshold > 0 && options->threshold < 1e30))
        ead::fail(EDGE_AD_INPUT_ERROR, "expected a threshold above 0, got ", options->threshold);
    if (options->threads < 0 || options->threads > MAX_THREADS)
        ead::fail(EDGE_AD_INPUT_ERROR, "expected 1 to ", MAX_THREADS, " threads, or 0, got ", options->threads);
    return {backend, options->onnxruntime ? options->onnxruntime : "", options->threshold, options->threads,
            options->build_engines != 0};
}

void publish(edge_ad_state& state, double ms) {
    const ead::Verdict& verdict = *state.verdict;
    state.regions.clear(), state.region_pointers.clear();
    for (const auto& [box, score, label, angle, scale] : verdict.regions)
        state.regions.push_back({box.x, box.y, box.width, box.height, score, label.c_str(), angle, scale});
    for (const edge_ad_region& region : state.regions) state.region_pointers.push_back(&region);
    const char* reason = state.regions.empty()        ? nullptr
                         : state.regions[0].scale > 0 ? "template"
                                                      : state.regions[0].label;
    const cv::Vec3d pose = verdict.pose.value_or(cv::Vec3d());
    state.result = {!verdict.regions.empty(),
                    verdict.stages,
                    verdict.score,
                    reason,
                    ms,
                    state.region_pointers.data(),
                    int32_t(state.regions.size()),
                    verdict.pose.has_value(),
                    pose[0],
                    pose[1],
                    pose[2]};
}

}  // namespace

const char* edge_ad_version(void) { return EDGE_AD_VERSION; }

const char* edge_ad_error(void) { return last_error; }

edge_ad_status edge_ad_model_open(const char* path, const edge_ad_options* options, edge_ad_model** model) {
    return guarded([&] {
        *required(model, "model") = nullptr;
        *model = new edge_ad_model{std::make_shared<ead::Model>(required(path, "path"), settings_of(options))};
    });
}

void edge_ad_model_free(edge_ad_model* model) { delete model; }

const char* edge_ad_model_backend(const edge_ad_model* model) {
    if (!model || !model->shared->cascade) return edge_ad_model_template_backend(model);
    return model->shared->cascade->network->backend.c_str();
}

const char* edge_ad_model_template_backend(const edge_ad_model* model) {
    return model && model->shared->detector ? model->shared->detector->backend.c_str() : nullptr;
}

const char* edge_ad_model_id(const edge_ad_model* model) { return model ? model->shared->id.c_str() : nullptr; }

const char* edge_ad_model_warnings(const edge_ad_model* model) { return model ? model->shared->warnings.c_str() : ""; }

edge_ad_status edge_ad_model_verify(const edge_ad_model* model) {
    return guarded([&] { required(model, "model")->shared->verify(); });
}

edge_ad_status edge_ad_state_create(const edge_ad_model* model, edge_ad_state** state) {
    return guarded([&] {
        *required(state, "state") = nullptr;
        *state = new edge_ad_state{ead::Inspector(required(model, "model")->shared)};
    });
}

void edge_ad_state_free(edge_ad_state* state) { delete state; }

edge_ad_status edge_ad_inspect(edge_ad_state* state, const void* pixels, int32_t width, int32_t height, size_t stride,
                               edge_ad_format format, uint32_t flags, const edge_ad_result** result) {
    return guarded([&] {
        const auto start = std::chrono::steady_clock::now();
        if (state) state->verdict.reset(), state->result.defective = 1;  // for a caller who kept the last pointer
        *required(result, "result") = nullptr;
        required(state, "state");
        if (flags & ~uint32_t(EDGE_AD_ALL_STAGES | EDGE_AD_EXHAUSTIVE))
            ead::fail(EDGE_AD_INPUT_ERROR, "unknown flags: ", flags);
        const ead::Frame frame = ead::checked_frame(pixels, width, height, stride, format);
        state->verdict = state->inspector.inspect(frame, flags & EDGE_AD_ALL_STAGES, flags & EDGE_AD_EXHAUSTIVE);
        publish(*state, std::chrono::duration<double, std::milli>(std::chrono::steady_clock::now() - start).count());
        *result = &state->result;
    });
}

edge_ad_status edge_ad_heatmap(const edge_ad_state* state, float* scores, size_t count) {
    return guarded([&] {
        const auto& verdict = required(state, "state")->verdict;
        if (!verdict) ead::fail(EDGE_AD_INPUT_ERROR, "there is no heatmap: the last frame was not judged");
        if (count != size_t(verdict->source.area()))
            ead::fail(EDGE_AD_INPUT_ERROR, "expected room for ", verdict->source.area(), " scores, got ", count);
        cv::Mat target(verdict->source, CV_32F, required(scores, "scores"));
        state->inspector.heatmap(*verdict, target);
    });
}
