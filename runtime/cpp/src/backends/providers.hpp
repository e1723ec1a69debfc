// How each backend sets up a session. In the C API a provider that cannot load is an error, not a fall to the CPU.
#pragma once

#include <filesystem>

#include "onnxruntime.hpp"

namespace ead {

struct Settings {
    std::string backend = "auto", onnxruntime;
    double threshold = 1;
    int threads = 0;
    bool builds_engines = false;
};

int chosen_threads(int asked);
void require_provider(const OnnxRuntime& runtime, const std::string& backend);
// ONNX Runtime's TensorRT provider cannot be told to leave TF32 off, which has the 10 bits of FP16.
inline double self_check_tolerance(const std::string& backend) { return backend == "tensorrt" ? 0.02 : 0.002; }
Owned<OrtSessionOptions> session_options(const OnnxRuntime& runtime, const std::string& backend, int threads,
                                         const std::filesystem::path& engines);

}  // namespace ead
