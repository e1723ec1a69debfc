#include "self_check.hpp"

#include "../pixels.hpp"
#include "search.hpp"

namespace ead {
namespace {

constexpr double MATCH_TOLERANCE = 0.01, ENGINE_TOLERANCE = 5e-3;

cv::Mat zoomed(const cv::Mat& picture, int zoom) {
    cv::Mat frame;
    cv::resize(picture, frame, picture.size() * zoom, 0, 0, cv::INTER_NEAREST);
    return frame;
}

// The highest peak, each pattern's score at a corner, and the mean level there.
std::vector<double> engine_answers(Engine& engine, const cv::Mat& frame, const Bank& bank) {
    std::vector<Job> jobs = {{&bank, {}}};
    engine.load(frame);
    engine.peaks(jobs, true);
    std::vector<double> answers = {LEAST_PEAK};
    for (const Candidate& peak : jobs[0].candidates) answers[0] = std::max<double>(answers[0], peak.score);
    jobs[0].candidates = {{{0, 0}, 0, {}}};
    const Histogram counts = engine.histograms(jobs).at(0);
    answers.push_back(0);
    for (int level = 0; level < 256; ++level)
        answers.back() += level / 255.0 * counts[level] / double(bank.patterns[0].moments.count);
    engine.compare({&jobs[0]});
    for (const Compared& each : jobs[0].candidates[0].compared) answers.push_back(each.score);
    return answers;
}

}  // namespace

void check_probe_matches(const std::vector<Template>& templates, Engine& engine) {
    for (const Template& each : templates) {
        const ProbeMatch& probe = each.probe_frame;
        double best = -HUGE_VAL;
        for (const Found& found : search({&each}, engine, zoomed(probe.picture, probe.zoom), {1, false, false})) {
            const double step = 1 << found.tier->finest().level;
            if (cv::norm(cv::Vec2d(found.place.x, found.place.y) * step - probe.place, cv::NORM_INF) <= 2 * step)
                for (double similarity : found.similarities) best = std::max(best, similarity);
        }
        if (!(std::abs(best - probe.similarity) <= MATCH_TOLERANCE))
            fail(EDGE_AD_BACKEND_ERROR, "the template '", each.name,
                 "' is not found in its probe frame as it should be");
    }
}

void check_against_cpu(const std::vector<Template>& templates, Engine& engine) {
    cv::Mat blocks(5, 6, CV_8UC3);
    cv::RNG().fill(blocks, cv::RNG::UNIFORM, 0, 256);
    const cv::Mat frame = zoomed(blocks, 9);
    const Bank& bank = templates[0].tiers[0].finest();
    const auto found = engine_answers(engine, frame, bank), expected = engine_answers(*make_cpu_engine(), frame, bank);
    for (size_t index = 0; index < found.size(); ++index)
        if (!(std::abs(found[index] - expected[index]) <= ENGINE_TOLERANCE))
            fail(EDGE_AD_BACKEND_ERROR, "the GPU's template scores differ from the CPU's");
}

}  // namespace ead
