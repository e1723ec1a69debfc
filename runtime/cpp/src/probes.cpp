#include "probes.hpp"

namespace ead {

constexpr int GRID = 4, ANSWER_SIZE = 1 + GRID * GRID;

ProbeFrame::ProbeFrame(const Field& given, const Program& program)
    : picture(given["picture"].array(CV_8UC3)),
      limits(given["limits"].as<Limits>()),
      expected(given["expected"].array(CV_32F)),
      scales(given["scales"].array(CV_32F)) {
    cv::Size answers(ANSWER_SIZE, 0);
    for (const Step& step : program.steps) answers.height += !step.checked.empty();
    expect(expected.size() == answers && scales.size() == answers && highest(-scales) < 0,
           "a probe frame is not valid");
}

void ProbeFrame::check(const Network& network, const FrameFormat& frames) const {
    const double tolerance = self_check_tolerance(network.backend);
    Driver driver(network, frames.roi);
    cv::Mat enlarged;
    cv::resize(picture, enlarged, frames.scaled, 0, 0, cv::INTER_NEAREST);
    driver.load(limits);
    driver.load("scaled", frames.masked(enlarged));
    int row = 0;
    for (const Step& step : network.program.steps) {
        driver.run(step);
        if (step.checked.empty()) continue;
        cv::Mat1f found = driver.read(step.checked).clone();
        if (network.program.shapes.at(step.checked).size() > 1)
            cv::hconcat(cv::Mat1f(1, 1, float(highest(found))), resized(found, {GRID, GRID}).reshape(1, 1), found);
        else  // A pose's rounding is not held against later steps.
            driver.load(step.checked, expected.row(row).colRange(0, found.cols));
        for (int value = 0; value < found.cols; ++value)
            if (const double off = std::abs(found(value) - expected(row, value)) / scales(row, value);
                !(off <= tolerance))
                fail(EDGE_AD_BACKEND_ERROR, step.name, " answers a probe frame ", 100 * off, "% off on the ",
                     network.backend, " backend, where ", 100 * tolerance, "% is allowed");
        ++row;
    }
}

}  // namespace ead
