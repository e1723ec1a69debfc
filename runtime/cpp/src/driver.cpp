#include "driver.hpp"

#include <numeric>

#include "pixels.hpp"

namespace ead {

Network::Network(const OnnxRuntime& library, const Program& steps, const Graphs& graphs, std::string kind, int threads,
                 const std::filesystem::path& engines)
    : runtime(library), program(steps), backend(std::move(kind)), environment(runtime.environment()) {
    int stages = 0;
    for (const Step& step : program.steps) {
        if (!step.is_graph() || sessions.count(step.name)) continue;
        const auto options = step.kind == "stage"
                                 ? session_options(runtime, backend, threads, engines / std::to_string(++stages))
                                 : session_options(runtime, "cpu", 1, {});
        const std::string& graph = graphs.at(step.name);
        sessions.emplace(step.name, runtime.make(runtime.api->ReleaseSession, runtime.api->CreateSessionFromArray,
                                                 environment.get(), graph.data(), graph.size(), options.get()));
    }
}

Driver::Driver(const Network& network, const cv::Mat& roi)
    : network_(network), gpu_allocator_(nullptr, network.runtime.api->ReleaseAllocator) {
    std::set<std::string> on_host = {"done"};
    for (const Step& step : network.program.steps) {
        on_host.insert(step.checked.begin(), step.checked.end());
        if (step.kind != "stage") on_host.insert(step.inputs.begin(), step.inputs.end());
    }
    for (const Step& step : network.program.steps)
        for (const int side : {0, 1})
            for (const std::string& name : side ? step.outputs : step.inputs) {
                if (!step.is_graph()) continue;
                const bool is_on_gpu = network.backend != "cpu" && step.kind == "stage" && side && !on_host.count(name);
                bindings_[&step][side].names.push_back(name.c_str());
                bindings_[&step][side].values.push_back(place(name, network.sessions.at(step.name).get(), is_on_gpu));
            }
    if (!roi.empty()) load("roi", to_bgr(roi));
}

OrtValue* Driver::place(const std::string& name, const OrtSession* session, bool is_on_gpu) {
    if (values_.count(name)) return values_.at(name).get();
    const OnnxRuntime& runtime = network_.runtime;
    const OrtApi& api = *runtime.api;
    const std::vector<int64_t>& shape = network_.program.shapes.at(name);
    const bool is_picture = network_.program.pictures.count(name);
    const auto type = is_picture ? ONNX_TENSOR_ELEMENT_DATA_TYPE_UINT8 : ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT;
    const auto memory = runtime.make(api.ReleaseMemoryInfo, api.CreateMemoryInfo, is_on_gpu ? "Cuda" : "Cpu",
                                     OrtDeviceAllocator, 0, OrtMemTypeDefault);
    const auto keep = [&](Owned<OrtValue> value) {
        return values_.emplace(name, std::move(value)).first->second.get();
    };
    if (is_on_gpu) {
        if (!gpu_allocator_)
            gpu_allocator_ = runtime.make(api.ReleaseAllocator, api.CreateAllocator, session, memory.get());
        return keep(runtime.make(api.ReleaseValue, api.CreateTensorAsOrtValue, gpu_allocator_.get(), shape.data(),
                                 shape.size(), type));
    }
    const int rows = int(std::accumulate(shape.begin(), shape.end() - 1, int64_t(1), std::multiplies()));
    const cv::Mat& array = arrays_[name] = is_picture ? cv::Mat::zeros(int(shape[0]), int(shape[1]), CV_8UC3)
                                                      : cv::Mat::zeros(rows, int(shape.back()), CV_32F);
    return keep(runtime.make(api.ReleaseValue, api.CreateTensorWithDataAsOrtValue, memory.get(), array.data,
                             array.total() * array.elemSize(), shape.data(), shape.size(), type));
}

void Driver::load(const std::string& name, const cv::Mat& values) {
    cv::Mat& array = arrays_[name];
    if (!values_.count(name)) return void(array = values);
    // Otherwise copyTo would allocate anew, away from what ONNX Runtime reads.
    expect(values.size == array.size && values.type() == array.type(), "the tensor ", name, " has another shape");
    values.copyTo(array);
}

void Driver::load(const Limits& limits) {
    for (const auto& [name, values] : limits) load(name, cv::Mat(values, true).reshape(1, 1));
}

int Driver::run(bool all_stages) {
    int stages = 0;
    for (const Step& step : network_.program.steps) {
        const bool may_exit = step.kind == "stage" && stages && !all_stages;
        if ((may_exit && is_set("done")) || (!step.when.empty() && !is_set(step.when))) continue;
        run(step);
        stages += step.kind == "stage";
    }
    return stages;
}

void Driver::run(const Step& step) {
    if (!step.is_graph()) {
        const std::vector<int64_t>& shape = network_.program.shapes.at(step.outputs[0]);
        const cv::Mat& source = read(step.inputs[0]);
        const cv::Mat made = step.kind == "resize" ? resized(source, {int(shape[1]), int(shape[0])})
                                                   : remapped(source, read(step.inputs[1]).reshape(2, int(shape[0])));
        return load(step.outputs[0], made);
    }
    auto& [in, out] = bindings_.at(&step);
    for (int round = 0; round < step.rounds; ++round) {
        network_.runtime.check(network_.runtime.api->Run(network_.sessions.at(step.name).get(), nullptr,
                                                         in.names.data(), in.values.data(), in.names.size(),
                                                         out.names.data(), out.names.size(), out.values.data()));
        if (step.rounds == 1) break;
        load(step.inputs[0], read(step.outputs[0]));
        if (is_set(step.outputs[1])) break;
    }
}

}  // namespace ead
