#pragma once

#include <vector>

#include "../errors.hpp"

namespace ead {

// The last name's error is thrown. Of the others, only what is installed and fails is worth a warning.
template <class Open>
auto first_that_works(const std::vector<std::string>& names, const char* subject, std::string& warnings, Open open) {
    for (size_t index = 0; index + 1 < names.size(); ++index) {
        try {
            return open(names[index]);
        } catch (const Unavailable&) {
        } catch (const Failure& failure) {
            warnings += joined("The ", names[index], " backend is not used for ", subject, ": ", failure.what(), ".\n");
        }
    }
    return open(names.back());
}

}  // namespace ead
