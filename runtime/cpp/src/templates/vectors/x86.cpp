// Compiled once for each set of x86 instructions, with its flags. LOOPS names the result.
#include <immintrin.h>

#include "bodies.hpp"

namespace ead::templates {
namespace {

#if defined(USE_AVX512_VNNI)
#define INTRINSIC(name) _mm512_##name
#define DOT_PRODUCT _mm512_dpbusd_epi32
using Register = __m512i;
#elif defined(USE_SSE2)
#define INTRINSIC(name) _mm_##name
using Register = __m128i;
#else
#define INTRINSIC(name) _mm256_##name
using Register = __m256i;
#endif
#ifdef USE_AVX_VNNI
#define DOT_PRODUCT _mm256_dpbusd_avx_epi32
#endif

typedef u32 Vector __attribute__((vector_size(sizeof(Register))));

#ifdef DOT_PRODUCT
struct Dot {
    static constexpr u32 BIAS = 128, REGISTERS = sizeof(Vector) == 64 ? 32 : 16;

    static Vector add_signed(Vector sums, Vector a, Vector b) {
        return Vector(DOT_PRODUCT(Register(sums), Register(a), Register(b)));
    }
    static Vector add(Vector sums, Vector a, Vector b) { return add_signed(sums, a, b ^ 0x80808080); }
    static Vector add_bytes(Vector sums, Vector a) { return add_signed(sums, a, Vector{} + 0x01010101); }
};
#else
// In 16 bits, since the instruction for bytes saturates.
struct Dot {
    static constexpr u32 BIAS = 0, REGISTERS = 16;

    static Vector even(Vector bytes) { return bytes & 0x00FF00FF; }
    static Vector odd(Vector bytes) { return Vector(INTRINSIC(srli_epi16)(Register(bytes), 8)); }
    static Vector pairs(Vector a, Vector b) { return Vector(INTRINSIC(madd_epi16)(Register(a), Register(b))); }
    static Vector add(Vector sums, Vector a, Vector b) {
        return sums + (pairs(even(a), even(b)) + pairs(odd(a), odd(b)));
    }
    static Vector add_bytes(Vector sums, Vector a) { return sums + pairs(even(a) + odd(a), Vector{} + 0x00010001); }
};
#endif

}  // namespace

const Loops LOOPS = loops_of<Dot, Vector>(LOOPS_NAME);

}  // namespace ead::templates
