#include "providers.hpp"

#include <sched.h>

#include <algorithm>

#include "../errors.hpp"

namespace ead {
namespace {

constexpr int MOST_DEFAULT_THREADS = 4, FIRST_WITH_TF32_OPTION = 18;

}  // namespace

int chosen_threads(int asked) {
    cpu_set_t cores;
    if (asked) return asked;
    return sched_getaffinity(0, sizeof cores, &cores) ? 1 : std::min(CPU_COUNT(&cores), MOST_DEFAULT_THREADS);
}

void require_provider(const OnnxRuntime& runtime, const std::string& backend) {
    if (backend != "cpu" &&
        !runtime.has_provider(backend == "cuda" ? "CUDAExecutionProvider" : "TensorrtExecutionProvider"))
        throw Unavailable(joined("this ONNX Runtime ", runtime.version, " has no provider for ", backend,
                                 "; set EDGE_AD_ONNXRUNTIME to a build for GPUs"));
}

Owned<OrtSessionOptions> session_options(const OnnxRuntime& runtime, const std::string& backend, int threads,
                                         const std::filesystem::path& engines) {
    const OrtApi& api = *runtime.api;
    auto options = runtime.make(api.ReleaseSessionOptions, api.CreateSessionOptions);
    runtime.check(api.SetIntraOpNumThreads(options.get(), chosen_threads(threads)));
    runtime.check(api.SetSessionLogSeverityLevel(options.get(), ORT_LOGGING_LEVEL_FATAL));
    // Each session has its own workers. Left spinning after a run, they take the cores from the next stage.
    runtime.check(api.AddSessionConfigEntry(options.get(), "session.force_spinning_stop", "1"));
    if (backend == "tensorrt") {
        const auto provider = runtime.make(api.ReleaseTensorRTProviderOptions, api.CreateTensorRTProviderOptions);
        const char *keys[] = {"trt_engine_cache_enable", "trt_engine_cache_path"}, *values[] = {"1", engines.c_str()};
        runtime.check(api.UpdateTensorRTProviderOptions(provider.get(), keys, values, 2));
        runtime.check(api.SessionOptionsAppendExecutionProvider_TensorRT_V2(options.get(), provider.get()));
    }
    if (backend != "cpu") {
        const auto provider = runtime.make(api.ReleaseCUDAProviderOptions, api.CreateCUDAProviderOptions);
        const char *key = "use_tf32", *value = "0";
        if (runtime.minor_version >= FIRST_WITH_TF32_OPTION)
            runtime.check(api.UpdateCUDAProviderOptions(provider.get(), &key, &value, 1));
        runtime.check(api.SessionOptionsAppendExecutionProvider_CUDA_V2(options.get(), provider.get()));
    }
    return options;
}

}  // namespace ead
