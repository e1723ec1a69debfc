// ONNX Runtime, loaded at run time through the C API of version 1.16, which every later build still has.
#pragma once

#include <onnxruntime_c_api.h>

#include <memory>
#include <string>

namespace ead {

template <class Object>
using Owned = std::unique_ptr<Object, void (*)(Object*)>;

// A library stays loaded until the process ends: it has threads and static objects of its own.
class OnnxRuntime {
public:
    // An empty path searches for it.
    static const OnnxRuntime& load(const std::string& path);

    void check(OrtStatus* status) const;

    // Calls a function whose last argument receives a new object.
    template <class Object, class Function, class... Arguments>
    Owned<Object> make(void (*release)(Object*), Function function, Arguments... arguments) const {
        Object* made = nullptr;
        check(function(arguments..., &made));
        return {made, release};
    }

    // ONNX Runtime counts these. The last must go before the process exits, or a GPU's provider may crash it then.
    Owned<OrtEnv> environment() const;

    bool has_provider(const std::string& name) const;

    const OrtApi* api = nullptr;
    std::string version;
    int minor_version = 0;

private:
    explicit OnnxRuntime(void* library);
};

}  // namespace ead
