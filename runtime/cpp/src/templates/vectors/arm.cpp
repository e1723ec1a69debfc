// Compiled for 64-bit Arm with and without the dot product. LOOPS names the result.
#include <arm_neon.h>

#include "bodies.hpp"

namespace ead::templates {
namespace {

using Vector = uint32x4_t;

struct Dot {
    static constexpr u32 BIAS = 0, REGISTERS = 32;

    static uint8x16_t bytes(Vector lanes) { return vreinterpretq_u8_u32(lanes); }
#ifdef USE_NEON_DOT
    static Vector add(Vector sums, Vector a, Vector b) { return vdotq_u32(sums, bytes(a), bytes(b)); }
    static Vector add_bytes(Vector sums, Vector a) { return vdotq_u32(sums, bytes(a), vdupq_n_u8(1)); }
#else
    static Vector add(Vector sums, Vector a, Vector b) {
        const uint16x8_t low = vmull_u8(vget_low_u8(bytes(a)), vget_low_u8(bytes(b)));
        const uint16x8_t high = vmull_high_u8(bytes(a), bytes(b));
        return vpadalq_u16(vpadalq_u16(sums, vuzp1q_u16(low, high)), vuzp2q_u16(low, high));
    }
    static Vector add_bytes(Vector sums, Vector a) { return vpadalq_u16(sums, vpaddlq_u8(bytes(a))); }
#endif
};

}  // namespace

const Loops LOOPS = loops_of<Dot, Vector>(LOOPS_NAME);

}  // namespace ead::templates
