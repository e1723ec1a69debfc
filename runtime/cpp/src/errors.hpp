#pragma once

#include <locale>
#include <sstream>
#include <stdexcept>

#include "edge_ad.h"

namespace ead {

struct Failure : std::runtime_error {
    Failure(edge_ad_status kind, const std::string& message) : std::runtime_error(message), status(kind) {}
    edge_ad_status status;
};

// There is no GPU or library to try, as opposed to one that failed.
struct Unavailable : Failure {
    explicit Unavailable(const std::string& message) : Failure(EDGE_AD_BACKEND_ERROR, message) {}
};

template <class... Parts>
std::string joined(const Parts&... parts) {
    std::ostringstream text;
    text.imbue(std::locale::classic());
    (text << ... << parts);
    return text.str();
}

template <class... Parts>
[[noreturn]] void fail(edge_ad_status status, const Parts&... parts) {
    throw Failure(status, joined(parts...));
}

template <class... Parts>
void expect(bool holds, const Parts&... otherwise) {
    if (!holds) throw std::invalid_argument(joined(otherwise...));
}

}  // namespace ead
