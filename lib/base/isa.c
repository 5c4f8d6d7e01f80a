/* Which instruction sets this CPU has, and which one is in use. */
#include "base/isa.h"

#include "base/error.h"
#include "base/os.h"
#include "base/text.h"

#include <memobj/cpu.h>

#include <stdatomic.h>
#include <stdlib.h>

#if defined(__x86_64__)
#include <cpuid.h>

static mo_isa_t best_isa(void) {
#if defined(_WIN32) && !defined(__clang__) && !defined(MO_UNALIGNED_VECTOR_MOVES)
    /* On Windows, GCC spills vectors to a stack that it has not aligned (its bug 54412). That is
     * harmless only with -Wa,-muse-unaligned-vector-move, which configure passes along with this
     * macro. */
    return MO_ISA_SCALAR;
#endif
    const unsigned needed = bit_OSXSAVE | bit_AVX | bit_F16C, ymm_state = 0x06, zmm_state = 0xE6;
    const unsigned avx512 = bit_AVX512F | bit_AVX512BW | bit_AVX512DQ | (unsigned)bit_AVX512VL;
    unsigned a = 0, b = 0, c = 0, d = 0, saved = 0;
    if (!__get_cpuid(1, &a, &b, &c, &d) || (c & needed) != needed)
        return MO_ISA_SCALAR;
    /* The CPU may have registers that the kernel does not save. */
    __asm__ volatile("xgetbv" : "=a"(saved), "=d"(d) : "c"(0));
    if ((saved & ymm_state) != ymm_state || !__get_cpuid_count(7, 0, &a, &b, &c, &d) ||
        !(b & bit_AVX2))
        return MO_ISA_SCALAR;
#ifdef MO_SIMULATED_AVX512
    saved = b = ~0U;
#endif
    return (saved & zmm_state) == zmm_state && (b & avx512) == avx512 ? MO_ISA_AVX512 : MO_ISA_AVX2;
}

static bool is_intel(void) {
    unsigned a = 0, b = 0, c = 0, d = 0;
    return __get_cpuid(0, &a, &b, &c, &d) && b == signature_INTEL_ebx;
}

/* Intel lists its caches in one leaf and AMD in another, in the same form. */
static size_t cache_size(int level) {
    const unsigned leaf = is_intel() ? 4 : 0x8000001D, most_caches = 8;
    unsigned a = 0, b = 0, c = 0, d = 0;
    for (unsigned i = 0; i < most_caches && __get_cpuid_count(leaf, i, &a, &b, &c, &d) && a & 31;
         i++)
        if ((int)(a >> 5 & 7) == level)
            return (size_t)((b >> 22) + 1) * ((b >> 12 & 1023) + 1) * ((b & 4095) + 1) * (c + 1);
    return 0;
}
#else
static mo_isa_t best_isa(void) {
#if defined(__aarch64__)
    return MO_ISA_NEON;
#else
    return MO_ISA_SCALAR;
#endif
}

static bool is_intel(void) {
    return false;
}

static size_t cache_size(int level) {
    return mo_os_cache_size(level);
}
#endif

static bool can_run(mo_isa_t isa) {
    return isa == MO_ISA_SCALAR || isa == best_isa() ||
           (isa == MO_ISA_AVX2 && best_isa() == MO_ISA_AVX512);
}

enum { UNPROBED = -1 };

static atomic_int current_isa = UNPROBED;

static MO_COLD int probe(void) {
    const char *cap = getenv("MEMOBJ_ISA");
    int found = (int)best_isa(), current = UNPROBED;
    if (cap && mo_text_is(cap, "scalar"))
        found = MO_ISA_SCALAR;
    if (cap && mo_text_is(cap, "avx2") && can_run(MO_ISA_AVX2))
        found = MO_ISA_AVX2;
    return atomic_compare_exchange_strong(&current_isa, &current, found) ? found : current;
}

mo_isa_t mo_cpu_get_isa(void) {
    int isa = atomic_load_explicit(&current_isa, memory_order_relaxed);
    return (mo_isa_t)(isa == UNPROBED ? probe() : isa);
}

mo_status_t mo_cpu_set_isa(mo_isa_t isa) {
    if (!can_run(isa))
        return MO_FAIL(MO_UNSUPPORTED, "this CPU cannot run instruction set %d", (int)isa);
    atomic_store(&current_isa, (int)isa);
    return MO_OK;
}

/* On a Xeon the third-level cache is slow to reach, so prefetching pays as soon as the data
 * outgrows the second level, and one core gains nothing from non-temporal stores. Elsewhere the
 * last level keeps up, and both pay only once the data no longer fits its share of that. */
static MO_COLD mo_cache_thresholds_t find_thresholds(void) {
    enum { USUAL_SECOND = 1 << 20, USUAL_LAST = 32 << 20 };
    const size_t second = cache_size(2), third = cache_size(3);
    const size_t last = third ? third : second > USUAL_SECOND * (size_t)2 ? second : USUAL_LAST;
    /* A server's last level serves dozens of cores, so one thread gets only a share of it. */
    const size_t share = MO_MIN(last, USUAL_LAST) / 2;
    if (is_intel())
        return (mo_cache_thresholds_t){3 * (second ? second : USUAL_SECOND), SIZE_MAX, share};
    return (mo_cache_thresholds_t){share, share / 2, share};
}

/* The answer is kept because CPUID traps in a virtual machine. */
mo_cache_thresholds_t mo_cache_thresholds(void) {
    static atomic_size_t prefetch_from, nontemporal_from, uncached_from;
    if (MO_UNLIKELY(!atomic_load_explicit(&prefetch_from, memory_order_acquire))) {
        const mo_cache_thresholds_t found = find_thresholds();
        nontemporal_from = found.nontemporal_from;
        uncached_from = found.uncached_from;
        prefetch_from = found.prefetch_from;
    }
    return (mo_cache_thresholds_t){prefetch_from, nontemporal_from, uncached_from};
}
