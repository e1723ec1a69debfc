#include "engine_folder.hpp"

#include <pwd.h>
#include <unistd.h>

#include <fstream>
#include <map>

#include "../errors.hpp"

namespace ead {
namespace {

namespace fs = std::filesystem;

fs::path variable(const char* name) { return std::getenv(name) ? std::getenv(name) : ""; }

fs::path home() {
    passwd entry, *user = nullptr;
    char texts[4096];
    if (variable("HOME").empty()) getpwuid_r(getuid(), &entry, texts, sizeof texts, &user);  // as in a service
    return user ? user->pw_dir : variable("HOME");
}

fs::path engine_folder(const std::string& key) {
    const fs::path caches = variable("XDG_CACHE_HOME").empty() ? home() / ".cache" : variable("XDG_CACHE_HOME");
    return (variable("EDGE_AD_CACHE").empty() ? caches / "edge-ad" : variable("EDGE_AD_CACHE")) / "provider-engines" /
           key;
}

std::string content_of(const fs::path& file) { return joined(std::ifstream(file, std::ios::binary).rdbuf()); }

// A line for each engine, in its stage's folder.
std::string listing(const fs::path& folder) {
    std::map<fs::path, size_t> hashes;
    for (const fs::path& file : fs::recursive_directory_iterator(folder))
        if (file.extension() == ".engine")
            hashes[file.lexically_relative(folder)] = std::hash<std::string>()(content_of(file));
    std::string text = "\n";
    for (const auto& [name, hash] : hashes) text += joined(name.string(), " ", hash, "\n");
    return text;
}

}  // namespace

void use_engines(const std::string& key, const OpenIn& open) try {
    const fs::path folder = engine_folder(key);
    const auto require_proven = [&](const char* otherwise) {
        if (!fs::exists(folder / "proven") || content_of(folder / "proven") != listing(folder))
            fail(EDGE_AD_BACKEND_ERROR, "the engines in ", folder.string(), otherwise,
                 "; on this machine, run edge-ad-inspect MODEL --build-engines");
    };
    require_proven(" are missing, stale or damaged");
    open(folder);
    require_proven(" were for another GPU or TensorRT");
} catch (const fs::filesystem_error& error) {
    fail(EDGE_AD_BACKEND_ERROR, "cannot read the engines in ", error.path1().string(), ": ", error.code().message());
}

void build_engines(const std::string& key, size_t stages, const OpenIn& open) try {
    const fs::path folder = engine_folder(key), draft = engine_folder(key + ".new");
    fs::remove_all(draft);
    for (size_t stage = 1; stage <= stages; ++stage) fs::create_directories(draft / std::to_string(stage));
    open(draft);
    const std::string built = listing(draft);
    for (size_t stage = 1; stage <= stages; ++stage)
        if (built.find(joined("\n", stage, "/")) == std::string::npos)
            fail(EDGE_AD_BACKEND_ERROR, "TensorRT built no engine for stage ", stage, "; use the cuda backend");
    if (!(std::ofstream(draft / "proven") << built << std::flush))
        fail(EDGE_AD_BACKEND_ERROR, "cannot write to ", draft.string());
    fs::remove_all(folder);
    fs::rename(draft, folder);
} catch (const fs::filesystem_error& error) {
    fail(EDGE_AD_BACKEND_ERROR, "cannot write the engines to ", error.path1().string(), ": ", error.code().message());
}

}  // namespace ead
