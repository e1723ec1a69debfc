// Where ONNX Runtime's TensorRT provider keeps one model's engines. Left alone it builds whatever it misses, for
// minutes, and leaves to CUDA whatever TensorRT refuses, so it is let near only a whole set that once passed the
// self-check.
#pragma once

#include <filesystem>
#include <functional>

namespace ead {

// Each has `open` make sessions that keep their engines under a folder, and check them.
using OpenIn = std::function<void(const std::filesystem::path&)>;

void use_engines(const std::string& key, const OpenIn& open);
// The old ones stay until the new ones have passed.
void build_engines(const std::string& key, size_t stages, const OpenIn& open);

}  // namespace ead
