// For any processor and compiler.
#include "bodies.hpp"

namespace ead::templates {
namespace {

struct Dot {
    static constexpr u32 BIAS = 0, REGISTERS = 16;

    static u32 add(u32 sum, u32 a, u32 b) {
        for (int shift = 0; shift < 32; shift += 8) sum += (a >> shift & 255) * (b >> shift & 255);
        return sum;
    }
    static u32 add_bytes(u32 sum, u32 a) { return add(sum, a, 0x01010101); }
};

}  // namespace

const Loops PLAIN = loops_of<Dot, u32>("plain");

}  // namespace ead::templates
