#include "choice.hpp"

#ifdef HAS_AVX_VNNI
#include <cpuid.h>
#endif
#if defined(HAS_NEON_DOT) && defined(__linux__)
#include <sys/auxv.h>
#endif

namespace ead::templates {

std::vector<const Loops*> usable_loops() {
    std::vector<const Loops*> usable;
#ifdef HAS_AVX512_VNNI
    if (__builtin_cpu_supports("avx512vnni") && __builtin_cpu_supports("avx512bw") &&
        __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vl"))
        usable.push_back(&AVX512_VNNI);
#endif
#ifdef HAS_AVX_VNNI
    unsigned features = 0, unused;  // Older Clangs know the instructions, but have no name to ask for.
    if (__builtin_cpu_supports("avx2") && __get_cpuid_count(7, 1, &features, &unused, &unused, &unused) &&
        features & 16)
        usable.push_back(&AVX_VNNI);
#endif
#ifdef HAS_AVX2
    if (__builtin_cpu_supports("avx2")) usable.push_back(&AVX2);
#endif
#ifdef HAS_SSE2
    usable.push_back(&SSE2);
#endif
#if defined(HAS_NEON_DOT) && defined(__linux__)
    if (getauxval(AT_HWCAP) & HWCAP_ASIMDDP) usable.push_back(&NEON_DOT);
#elif defined(HAS_NEON_DOT) && defined(__ARM_FEATURE_DOTPROD)
    usable.push_back(&NEON_DOT);
#endif
#ifdef HAS_NEON
    usable.push_back(&NEON);
#endif
    usable.push_back(&PLAIN);
    return usable;
}

}  // namespace ead::templates
