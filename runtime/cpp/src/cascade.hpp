// The cascade: read it, open it on a backend, and turn its program's verdict into regions.
#pragma once

#include "probes.hpp"
#include "verdict.hpp"

namespace ead {

class Cascade {
public:
    Cascade(const Archive& archive, const Field& given, bool has_templates, double threshold);

    void open(const Settings& settings, std::string& warnings);
    void verify() const;
    std::unique_ptr<Driver> make_driver() const;
    Verdict judge(const Frame& frame, Driver& driver, bool all_stages) const;

    const FrameFormat frames;
    std::unique_ptr<Network> network;

private:
    void open_on_cpu(const OnnxRuntime& runtime, int threads);
    void open_on_gpu(const OnnxRuntime& runtime, const std::string& backend, bool builds);

    Program program_;
    std::array<Axis, 2> axes_;
    Boxing boxing_;
    std::vector<std::string> reasons_;
    Limits limits_;
    double threshold_;
    std::vector<ProbeFrame> probe_frames_;
    Graphs graphs_;
    size_t stages_ = 0;
    std::string stages_key_;
};

}  // namespace ead
