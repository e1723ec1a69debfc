#include "images.hpp"

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <iostream>
#include <opencv2/imgcodecs.hpp>
#include <set>

#include "../src/limits.hpp"
#include "damage.hpp"

namespace fs = std::filesystem;

namespace {

constexpr size_t MAX_IMAGE_BYTES = 800'000'000;
constexpr int AS_STORED = cv::IMREAD_ANYCOLOR | cv::IMREAD_ANYDEPTH;
const char* const TOO_LARGE = "the image is too large (the limit is 100 megapixels) or its header is damaged";

// OpenCV reads its own limit before main runs. This one refuses a huge image from its header.
struct LimitedAllocator : cv::MatAllocator {
    cv::UMatData* allocate(int dimensions, const int* sizes, int type, void* data, size_t* steps, cv::AccessFlag flags,
                           cv::UMatUsageFlags usage) const override {
        if (dimensions == 2 && double(sizes[0]) * sizes[1] > ead::MAX_FRAME_PIXELS) throw std::length_error(TOO_LARGE);
        return cv::Mat::getStdAllocator()->allocate(dimensions, sizes, type, data, steps, flags, usage);
    }
    bool allocate(cv::UMatData* data, cv::AccessFlag, cv::UMatUsageFlags) const override { return data != nullptr; }
    void deallocate(cv::UMatData*) const override {}  // What is allocated belongs to the standard allocator.
};

std::string lower(std::string text) {
    for (char& letter : text) letter = char(std::tolower(static_cast<unsigned char>(letter)));
    return text;
}

bool is_clutter(const fs::path& path) {
    static const std::set<std::string> names = {"thumbs.db", "desktop.ini", ".ds_store", "__macosx", "@eadir"};
    return names.count(lower(path.filename())) || path.filename().string().rfind("._", 0) == 0;
}

// Wider than what decodes: a picture that cannot be read must be an error, not passed over.
bool has_image_name(const fs::path& path) {
    static const std::set<std::string> endings = {".png",  ".jpg",  ".jpeg", ".jpe",  ".jfif", ".bmp", ".dib", ".tif",
                                                  ".tiff", ".webp", ".pbm",  ".pgm",  ".ppm",  ".pnm", ".jp2", ".jxl",
                                                  ".gif",  ".avif", ".heic", ".heif", ".dng",  ".exr"};
    return endings.count(lower(path.extension()));
}

void add_images(const fs::path& folder, std::set<fs::path> above, std::vector<std::string>& images) {
    if (above.count(fs::canonical(folder))) return;  // A link back up would never end.
    for (fs::path up = fs::canonical(folder); above.insert(up).second;) up = up.parent_path();
    const std::set<fs::path> entries(fs::directory_iterator(folder), {});
    for (const fs::path& entry : entries) {
        if (fs::is_directory(entry) || is_clutter(entry) ||
            (entry.extension() == ".png" && entry.stem().extension() == ".overlay"))
            continue;
        if (has_image_name(entry))
            images.push_back(entry);
        else
            std::cerr << "Not inspected, having no image extension: " << entry.string() << '\n';
    }
    for (const fs::path& entry : entries)
        if (fs::is_directory(entry) && !is_clutter(entry) && entry.filename().string()[0] != '.')
            add_images(entry, above, images);
}

}  // namespace

std::vector<std::string> images_of(const std::string& source) {
    if (is_clutter(source)) return {};
    if (!fs::is_directory(source)) return {source};
    std::vector<std::string> images;
    add_images(source, {}, images);
    if (images.empty()) throw std::runtime_error("there are no images in this folder");
    return images;
}

cv::Mat read_image(const std::string& path) {
    static LimitedAllocator limited;
    cv::Mat::setDefaultAllocator(&limited);
    std::error_code problem;
    const auto bytes = fs::file_size(path, problem);
    if (problem) throw std::runtime_error("cannot read the file: " + problem.message());
    if (bytes == 0 || bytes > MAX_IMAGE_BYTES)
        throw std::runtime_error(bytes ? "the file is too large: the limit is 800 MB" : "the file is empty");
    std::string encoded(bytes, '\0');
    if (!std::ifstream(path, std::ios::binary).read(encoded.data(), std::streamsize(bytes)))
        throw std::runtime_error("cannot read the file");
    check_whole(path, encoded);
    cv::Mat frame;
    std::vector<cv::Mat> second_page;
    try {
        frame = cv::imdecode(cv::Mat(1, int(bytes), CV_8U, encoded.data()), AS_STORED);
        cv::imreadmulti(path, second_page, 1, 1, AS_STORED);
    } catch (const cv::Exception&) {
        throw std::runtime_error(TOO_LARGE);
    }
    if (frame.empty())
        throw std::runtime_error(
            "cannot decode the file: it is cut off, damaged, or not a PNG, JPEG, BMP, TIFF or WebP image");
    if (!second_page.empty() && second_page[0].size() == frame.size())  // A smaller one is a thumbnail.
        throw std::runtime_error("the file holds several frames; save each as a file of its own");
    if (frame.depth() != CV_8U && frame.depth() != CV_16U)
        throw std::runtime_error("expected uint8 or uint16 pixels, got others, whose white level is unknown");
    return frame;
}
