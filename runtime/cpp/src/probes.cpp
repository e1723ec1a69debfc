#include "probes.hpp"

namespace ead {

constexpr int GRID = 4, ANSWER_SIZE = 1 + GRID * GRID;

ProbeFrame::ProbeFrame(const Field& given, const Program& program)
    : picture(given["picture"].array(CV_8UC3)),
      limits(given["limits"].as<Limits>()),
      expected(given["expected"].array(CV_32F)),
      scales(given["scales"].array(CV_32F)) {
    for (const auto& [name, values] : limits)
        expect(program.has_shape(name, {int64_t(values.size())}), "a probe frame's ", name, " is not valid");
    cv::Size answers(ANSWER_SIZE, 0);
    for (const Step& step : program.steps) answers.height += int(step.checked.size());
    expect(expected.size() == answers && scales.size() == answers && highest(-scales) < 0,
           "a probe frame is not valid");
}

void ProbeFrame::check(const Network& network, const FrameFormat& frames) const {
    const double tolerance = self_check_tolerance(network.backend);
    Driver driver(network, frames.roi);
    const auto in_blocks = [&](const cv::Mat& source, const std::string& like) {
        const std::vector<int64_t>& shape = network.program.shapes.at(like);
        cv::Mat made;
        cv::resize(source, made, {int(shape[1]), int(shape[0])}, 0, 0, cv::INTER_NEAREST);
        return made;
    };
    driver.load(limits);
    driver.load("scaled", frames.masked(in_blocks(picture, "scaled")));
    int row = 0;
    for (const Step& step : network.program.steps) {
        if (step.kind == "warp")  // A grid's last digit would move some pixels by a level, which the stages magnify.
            driver.load(step.outputs[0], in_blocks(driver.read(step.inputs[0]), step.outputs[0]));
        else
            driver.run(step);
        for (const std::string& name : step.checked) {
            cv::Mat1f found = driver.read(name).clone();
            if (network.program.shapes.at(name).size() > 1)
                cv::hconcat(cv::Mat1f(1, 1, float(highest(found))), resized(found, {GRID, GRID}).reshape(1, 1), found);
            else if (step.kind != "stage")  // A pose's rounding is not held against later steps.
                driver.load(name, expected.row(row).colRange(0, found.cols));
            for (int value = 0; value < found.cols; ++value)
                if (const double off = std::abs(found(value) - expected(row, value)) / scales(row, value);
                    !(off <= tolerance))
                    fail(EDGE_AD_BACKEND_ERROR, step.name, " answers a probe frame ", 100 * off, "% off on the ",
                         network.backend, " backend, where ", 100 * tolerance, "% is allowed");
            ++row;
        }
    }
}

}  // namespace ead
