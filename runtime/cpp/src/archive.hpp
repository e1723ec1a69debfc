// A model file's zip, read with checks. What is wrong with one is thrown as a std::exception.
#pragma once

#include <zip.h>

#include <memory>
#include <string>

#include "errors.hpp"

namespace ead {

class Archive {
public:
    explicit Archive(const std::string& path);
    std::string read(const std::string& name, size_t most_bytes) const;
    uint32_t checksum(const std::string& name) const { return entry(name).crc; }

private:
    zip_stat_t entry(const std::string& name) const;

    std::unique_ptr<zip_t, void (*)(zip_t*)> zip_{nullptr, zip_discard};
};

}  // namespace ead
