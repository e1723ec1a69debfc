// edge-ad-inspect: `edge-ad inspect` for image files, with no Python.
#include <getopt.h>

#include <chrono>
#include <cmath>
#include <csignal>
#include <iomanip>
#include <iostream>
#include <map>
#include <nlohmann/json.hpp>
#include <opencv2/core/utils/logger.hpp>

#include "edge_ad.hpp"
#include "images.hpp"

namespace {

constexpr size_t MOST_BOXES_IN_TEXT = 3;
const char* const USAGE = R"(usage: edge-ad-inspect MODEL IMAGE... [options]

Judge images and folders of them. Exit 0 if all are good, 1 if any is defective, 2 on any error.

  --json             print JSON and nothing else on standard output
  --all-stages       turn early exit off
  --exhaustive       try every template variant at every pixel
  --threshold SCORE  reject above this score (default: 1)
  --threads N        default: one a core, up to 4
  --backend NAME     auto (the default), tensorrt, cuda or cpu
  --verify           first run the self-check; needs no image
  --build-engines    first build TensorRT's engines for this GPU; needs no image
)";

struct Arguments {
    edge_ad::Options options;
    uint32_t flags = 0;
    bool as_json = false, verifies = false;
    std::vector<std::string> names;  // the model, then the sources
};

double parse_number(const char* text, double most) {
    char* end = nullptr;
    const double value = std::strtod(text, &end);
    if (*end || !(value > 0 && value <= most))
        throw std::invalid_argument(std::string("expected a number above 0, got '") + text + "'");
    return value;
}

Arguments parse(int count, char** given) {
    const option known[] = {{"json", 0, nullptr, 'j'},
                            {"all-stages", 0, nullptr, 'a'},
                            {"exhaustive", 0, nullptr, 'e'},
                            {"threshold", 1, nullptr, 's'},
                            {"threads", 1, nullptr, 't'},
                            {"backend", 1, nullptr, 'b'},
                            {"verify", 0, nullptr, 'v'},
                            {"build-engines", 0, nullptr, 'g'},
                            {"help", 0, nullptr, 'h'},
                            {"version", 0, nullptr, 'V'},
                            {}};
    Arguments found;
    for (int letter; (letter = getopt_long(count, given, "h", known, nullptr)) != -1;) {
        switch (letter) {
            case 'j':
                found.as_json = true;
                break;
            case 'a':
                found.flags |= EDGE_AD_ALL_STAGES;
                break;
            case 'e':
                found.flags |= EDGE_AD_EXHAUSTIVE;
                break;
            case 's':
                found.options.threshold = parse_number(optarg, 1e9);
                break;
            case 't':
                found.options.threads = int(std::ceil(parse_number(optarg, 1e6)));
                break;
            case 'b':
                found.options.backend = optarg;
                break;
            case 'v':
                found.verifies = true;
                break;
            case 'g':
                found.options.build_engines = 1, found.options.backend = "tensorrt";
                break;
            case 'h':
                std::cout << USAGE, std::exit(0);
            case 'V':
                std::cout << "edge-ad " << edge_ad_version() << '\n', std::exit(0);
            default:
                std::cerr << USAGE, std::exit(2);
        }
    }
    found.names.assign(given + optind, given + count);
    if (found.names.size() < (found.verifies || found.options.build_engines ? 1u : 2u))
        std::cerr << USAGE, std::exit(2);
    return found;
}

std::string json(const nlohmann::json& value) {
    return value.dump(-1, ' ', true, nlohmann::json::error_handler_t::replace);
}

// A score just above the threshold must not print as equal to it.
std::string json_score(double score) { return json(std::ceil(score * 1e6) / 1e6); }

std::string json_short(double value) { return json(std::rint(value * 100) / 100 + 0.0); }

void end_json_row(const edge_ad::Model& model) {
    using namespace std::chrono;
    const auto ms = duration_cast<milliseconds>(system_clock::now().time_since_epoch()).count();
    const std::time_t whole = ms / 1000;
    std::cout << R"(, "model": )" << (model.id().empty() ? "null" : json(model.id())) << R"(, "timestamp": ")"
              << std::put_time(std::gmtime(&whole), "%FT%T") << cv::format(".%03d+00:00\"}", int(ms % 1000))
              << std::endl;
}

void print_json(const std::string& source, const edge_ad::Result& result, const edge_ad::Model& model) {
    std::cout << R"({"source": )" << json(source) << R"(, "verdict": )" << json(result.defective ? "defective" : "good")
              << R"(, "reason": )" << (result.defective ? json(result.reason) : "null") << R"(, "score": )"
              << json_score(result.score) << R"(, "stages": )" << result.stages << R"(, "backend": )"
              << json(model.backend()) << R"(, "ms": )" << json_short(result.ms) << R"(, "regions": [)";
    for (const edge_ad::Region& each : result.regions) {
        std::cout << (&each == result.regions.data() ? "" : ", ")
                  << cv::format(R"({"box": [%d, %d, %d, %d])", each.x, each.y, each.width, each.height)
                  << R"(, "score": )" << json_score(each.score) << R"(, "label": )" << json(each.label);
        if (each.scale > 0) std::cout << R"(, "angle": )" << json(each.angle) << R"(, "scale": )" << json(each.scale);
        std::cout << '}';
    }
    std::cout << ']';
    if (!model.template_backend().empty()) std::cout << R"(, "template_backend": )" << json(model.template_backend());
    if (const auto& pose = result.pose)
        std::cout << R"(, "pose": {"x": )" << json_short(pose->x) << R"(, "y": )" << json_short(pose->y)
                  << R"(, "angle": )" << json_short(pose->angle) << '}';
    end_json_row(model);
}

void print_text(const std::string& source, const edge_ad::Result& result) {
    std::cout << cv::format("%-9s %5.2f  ", result.defective ? "defective" : "good", result.score) << source << " (";
    if (result.stages) std::cout << "stage " << result.stages << "; ";
    std::cout << cv::format("%.1f ms", result.ms);
    for (size_t index = 0; index < std::min(result.regions.size(), MOST_BOXES_IN_TEXT); ++index) {
        const edge_ad::Region& each = result.regions[index];
        if (index == 0 && result.reason == "pose")
            std::cout << cv::format("; pose: moved %.0f, %.0f px and turned %.0f degrees", result.pose->x,
                                    result.pose->y, result.pose->angle);
        else
            std::cout << "; " << each.label << cv::format(" at %d,%d,%d,%d", each.x, each.y, each.width, each.height);
    }
    if (result.regions.size() > MOST_BOXES_IN_TEXT)
        std::cout << "; " << result.regions.size() - MOST_BOXES_IN_TEXT << " more";
    std::cout << ')' << std::endl;
}

edge_ad::Frame frame_of(const cv::Mat& image) {
    const std::map<int, edge_ad_format> formats = {{CV_8UC1, EDGE_AD_MONO8},
                                                   {CV_16UC1, EDGE_AD_MONO16},
                                                   {CV_8UC3, EDGE_AD_BGR8},
                                                   {CV_16UC3, EDGE_AD_BGR16},
                                                   {CV_8UC4, EDGE_AD_BGRA8}};
    return {image.data, image.cols, image.rows, image.step, formats.count(image.type()) ? formats.at(image.type()) : 0};
}

int run(const Arguments& arguments) {
    if (arguments.options.threads) cv::setNumThreads(std::min(arguments.options.threads, 256));
    const edge_ad::Model model(arguments.names[0], arguments.options);
    std::cerr << model.warnings();
    if (!arguments.as_json)
        std::cerr << "Backend: " << model.backend() << (model.template_backend().empty() ? "" : "; templates: ")
                  << model.template_backend() << '\n';
    if (arguments.verifies) model.verify(), std::cerr << "The self-check passed.\n";
    edge_ad::Inspector inspector(model);
    int good = 0, defective = 0, errors = 0;
    const auto or_error_row = [&](const std::string& source, auto work) {
        try {
            work();
        } catch (const std::exception& error) {
            ++errors;
            if (arguments.as_json) {
                std::cout << R"({"source": )" << json(source) << R"(, "verdict": "error", "error": )"
                          << json(error.what());
                end_json_row(model);
            } else {
                std::cout << "error            " << source << ": " << error.what() << std::endl;
            }
        }
    };
    for (auto source = arguments.names.begin() + 1; source != arguments.names.end(); ++source) {
        std::vector<std::string> paths;
        or_error_row(*source, [&] { paths = images_of(*source); });
        for (const std::string& path : paths) {
            or_error_row(path, [&] {
                const edge_ad::Result result = inspector.inspect(frame_of(read_image(path)), arguments.flags);
                ++(result.defective ? defective : good);
                arguments.as_json ? print_json(path, result, model) : print_text(path, result);
            });
            if (!std::cout) throw std::runtime_error("cannot write the results");
        }
    }
    const int total = good + defective + errors;
    if (total == 0 && arguments.names.size() > 1) throw std::runtime_error("there are no images among the sources");
    if (!arguments.as_json && total > 1)
        std::cerr << good << " good, " << defective << " defective, " << errors << " error\n";
    return errors ? 2 : defective ? 1 : 0;
}

}  // namespace

int main(int count, char** given) {
    std::signal(SIGPIPE, SIG_IGN);
    cv::utils::logging::setLogLevel(cv::utils::logging::LOG_LEVEL_SILENT);
    try {
        return run(parse(count, given));
    } catch (const std::exception& error) {
        std::cerr << "edge-ad-inspect: error: " << error.what() << '\n';
        return 2;
    }
}
