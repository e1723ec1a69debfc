// Run a program's steps: move pixels with OpenCV, and leave every decision to the graphs.
#pragma once

#include "backends/providers.hpp"
#include "program.hpp"

namespace ead {

using Graphs = std::map<std::string, std::string>;

// The sessions that all threads share. Only the stages go to a GPU: each of the other graphs' many tiny operations
// would be a launch, and TF32 would spoil their geometry.
struct Network {
    Network(const OnnxRuntime& library, const Program& steps, const Graphs& graphs, std::string kind, int threads,
            const std::filesystem::path& engines = {});

    const OnnxRuntime& runtime;
    const Program& program;
    const std::string backend;
    Owned<OrtEnv> environment;
    std::map<std::string, Owned<OrtSession>> sessions;
};

// One thread's tensors. On a GPU, what only the stages pass on stays there.
class Driver {
public:
    Driver(const Network& network, const cv::Mat& roi);

    void load(const std::string& name, const cv::Mat& values);
    void load(const Limits& limits);
    const cv::Mat& read(const std::string& name) const { return arrays_.at(name); }

    int run(bool all_stages);  // returns how many stages ran
    void run(const Step& step);

private:
    struct Binding {
        std::vector<const char*> names;
        std::vector<OrtValue*> values;
    };

    OrtValue* place(const std::string& name, const OrtSession* session, bool is_on_gpu);
    bool is_set(const std::string& flag) const { return cv::Mat1f(read(flag))(0) > 0; }

    const Network& network_;
    std::map<std::string, cv::Mat> arrays_;
    Owned<OrtAllocator> gpu_allocator_;
    std::map<std::string, Owned<OrtValue>> values_;
    std::map<const Step*, std::array<Binding, 2>> bindings_;  // inputs and outputs
};

}  // namespace ead
