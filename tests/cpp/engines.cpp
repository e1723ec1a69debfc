// The rules for TensorRT's engines, with a provider that only writes files. It compiles the library's own source.
#include <cassert>

#include "backends/engine_folder.cpp"

using namespace ead;

OpenIn writes(int stages, const char* name) {
    return [=](const fs::path& folder) {
        for (int stage = 1; stage <= stages; ++stage) std::ofstream(folder / std::to_string(stage) / name) << "plan";
    };
}

template <class Work>
bool refuses(const char* cause, Work work) try {
    return work(), false;
} catch (const Failure& failure) {
    return std::string(failure.what()).find(cause) != std::string::npos;
}

int main() {
    int opened = 0;
    const auto use = [&] { use_engines("key", [&](const fs::path&) { ++opened; }); };
    assert(refuses("--build-engines", use) && opened == 0);
    build_engines("key", 4, writes(4, "sm87.engine"));
    assert(refuses("no engine for stage 4", [] { build_engines("key", 4, writes(3, "sm87.engine")); }));
    use();
    assert(opened == 1);
    assert(refuses("another GPU", [] { use_engines("key", writes(4, "sm90.engine")); }));
    build_engines("key", 4, writes(4, "sm90.engine"));
    std::ofstream(engine_folder("key") / "2/sm90.engine") << "plam";
    assert(refuses("damaged", use) && opened == 1);
    fs::create_symlink("loop", engine_folder("loop"));
    assert(refuses("cannot read", [] { use_engines("loop", {}); }));
}
