// The single-channel pictures that the CPU searches: each is denoised, and then halved level by level.
#pragma once

#include "engine.hpp"
#include "vectors/loops.hpp"
#include "workers.hpp"

namespace ead::templates {

// Its edge pixels repeat around it for `border` pixels, and a vector may be read past the last of them.
struct Plane {
    u8* row(int y) const { return origin + y * pitch; }

    std::vector<u8> storage;
    u8* origin;
    ptrdiff_t pitch;
    int width, height, border;
};

class Pyramid {
public:
    void build(const Picture& picture, const std::vector<Route>& routes, const Loops& loops, Workers& workers);
    const Plane& plane_of(const Bank& bank) const { return planes_.at({bank.channel, bank.level}); }

private:
    std::map<std::pair<Channel, int>, Plane> planes_;
};

}  // namespace ead::templates
