#include "onnxruntime.hpp"

#include <dlfcn.h>

#include <algorithm>
#include <cstdlib>
#include <map>
#include <mutex>
#include <vector>

#include "../errors.hpp"

namespace ead {
namespace {

constexpr int API_VERSION = 16;

void* open_onnxruntime(std::string path) {
    // Recent builds report to Microsoft unless this is set before they load.
    setenv("ORT_DISABLE_TELEMETRY", "1", 0);
    if (const char* named = std::getenv("EDGE_AD_ONNXRUNTIME"); named && path.empty()) path = named;
    std::vector<std::string> names = {path};
    if (path.empty()) names = {"libonnxruntime.so.1", "libonnxruntime.so", EDGE_AD_FOUND_ONNXRUNTIME};
    std::string cause;
    for (const std::string& name : names) {
        if (name.empty()) continue;
        if (void* library = dlopen(name.c_str(), RTLD_NOW | RTLD_LOCAL)) return library;
        cause = dlerror();
    }
    fail(EDGE_AD_BACKEND_ERROR, "cannot load ONNX Runtime (", cause,
         "); set EDGE_AD_ONNXRUNTIME to libonnxruntime's path");
}

// Failures come back as statuses, and the library never prints.
void ignore_log(void*, OrtLoggingLevel, const char*, const char*, const char*, const char*) {}

}  // namespace

const OnnxRuntime& OnnxRuntime::load(const std::string& path) {
    static std::mutex lock;
    static auto* loaded = new std::map<void*, OnnxRuntime>;
    const std::lock_guard guard(lock);
    void* library = open_onnxruntime(path);
    if (!loaded->count(library)) loaded->emplace(library, OnnxRuntime(library));
    return loaded->at(library);
}

OnnxRuntime::OnnxRuntime(void* library) {
    const auto get_base = reinterpret_cast<decltype(&OrtGetApiBase)>(dlsym(library, "OrtGetApiBase"));
    if (!get_base) fail(EDGE_AD_BACKEND_ERROR, "the library that was named is not ONNX Runtime");
    version = get_base()->GetVersionString();
    minor_version = version.rfind("1.", 0) == 0 ? std::atoi(version.c_str() + 2) : 1000;
    // An older one would print its refusal.
    if (minor_version < API_VERSION || !(api = get_base()->GetApi(API_VERSION)))
        fail(EDGE_AD_BACKEND_ERROR, "ONNX Runtime ", version, " cannot be used; install 1.16 or later");
}

Owned<OrtEnv> OnnxRuntime::environment() const {
    auto made =
        make(api->ReleaseEnv, api->CreateEnvWithCustomLogger, ignore_log, nullptr, ORT_LOGGING_LEVEL_FATAL, "edge-ad");
    if (const char* is_off = std::getenv("ORT_DISABLE_TELEMETRY"); is_off && is_off == std::string("1"))
        check(api->DisableTelemetryEvents(made.get()));
    return made;
}

void OnnxRuntime::check(OrtStatus* status) const {
    if (!status) return;
    const Owned<OrtStatus> held(status, api->ReleaseStatus);
    const std::string message = api->GetErrorMessage(status);
    fail(EDGE_AD_BACKEND_ERROR, message.substr(0, message.find_last_not_of(" \n") + 1));
}

bool OnnxRuntime::has_provider(const std::string& name) const {
    char** names = nullptr;
    int count = 0;
    check(api->GetAvailableProviders(&names, &count));
    const bool found = std::find(names, names + count, name) != names + count;
    check(api->ReleaseAvailableProviders(names, count));
    return found;
}

}  // namespace ead
