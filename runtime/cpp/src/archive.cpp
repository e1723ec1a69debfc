#include "archive.hpp"

#include <filesystem>

#include "limits.hpp"

namespace ead {

static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "a model's arrays are little-endian");

Archive::Archive(const std::string& path) {
    std::error_code problem;
    const auto bytes = std::filesystem::file_size(path, problem);  // It refuses a pipe, which might never end.
    if (problem) fail(EDGE_AD_MODEL_ERROR, problem.message());
    if (bytes > MAX_MODEL_BYTES) fail(EDGE_AD_MODEL_ERROR, "it is too large: the limit is 256 MB");
    zip_.reset(zip_open(path.c_str(), ZIP_RDONLY, nullptr));
    expect(zip_ != nullptr, "it cannot be read as a zip");
    zip_uint64_t left = MAX_MODEL_BYTES;
    for (zip_int64_t index = zip_get_num_entries(zip_.get(), 0); index-- > 0;) {
        zip_stat_t listed;
        expect(zip_stat_index(zip_.get(), index, 0, &listed) == 0, "an entry is not listed");
        if (listed.size > left) fail(EDGE_AD_MODEL_ERROR, "its content is too large: the limit is 256 MB");
        left -= listed.size;
    }
}

zip_stat_t Archive::entry(const std::string& name) const {
    zip_stat_t listed;
    expect(zip_stat(zip_.get(), name.c_str(), 0, &listed) == 0, name, " is missing");
    return listed;
}

std::string Archive::read(const std::string& name, size_t most_bytes) const {
    const zip_stat_t listed = entry(name);
    expect(listed.size <= most_bytes, name, " is too large");
    expect(listed.comp_method == ZIP_CM_STORE || listed.comp_method == ZIP_CM_DEFLATE, name,
           " is neither stored nor deflated");
    const std::unique_ptr<zip_file_t, int (*)(zip_file_t*)> file(zip_fopen_index(zip_.get(), listed.index, 0),
                                                                 zip_fclose);
    std::string content(listed.size, '\0');
    char beyond;  // Only a read at the end tests the checksum.
    expect(file && zip_fread(file.get(), content.data(), content.size()) == zip_int64_t(content.size()) &&
               zip_fread(file.get(), &beyond, 1) == 0,
           name, " is cut off or fails its checksum");
    return content;
}

}  // namespace ead
