/* Which instruction set this CPU has, and which one is in use. */
#include "base/error.h"

#include <memobj/cpu.h>

#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#if defined(__x86_64__)
#include <cpuid.h>

static mo_isa_t best_isa(void) {
    const unsigned needed = bit_OSXSAVE | bit_AVX | bit_F16C, xmm_and_ymm = 6;
    unsigned a = 0, b = 0, c = 0, d = 0;
    if (!__get_cpuid(1, &a, &b, &c, &d) || (c & needed) != needed)
        return MO_ISA_SCALAR;
    /* The CPU may have AVX while the kernel does not save its registers. */
    __asm__ volatile("xgetbv" : "=a"(a), "=d"(d) : "c"(0));
    if ((a & xmm_and_ymm) != xmm_and_ymm || !__get_cpuid_count(7, 0, &a, &b, &c, &d))
        return MO_ISA_SCALAR;
    return b & bit_AVX2 ? MO_ISA_AVX2 : MO_ISA_SCALAR;
}
#elif defined(__aarch64__)
static mo_isa_t best_isa(void) {
    return MO_ISA_NEON;
}
#else
static mo_isa_t best_isa(void) {
    return MO_ISA_SCALAR;
}
#endif

enum { UNPROBED = -1 };

static atomic_int current_isa = UNPROBED;

static MO_COLD int probe(void) {
    const char *wanted = getenv("MEMOBJ_ISA");
    int found = wanted && strcmp(wanted, "scalar") == 0 ? MO_ISA_SCALAR : (int)best_isa();
    int current = UNPROBED;
    return atomic_compare_exchange_strong(&current_isa, &current, found) ? found : current;
}

mo_isa_t mo_cpu_get_isa(void) {
    int isa = atomic_load_explicit(&current_isa, memory_order_relaxed);
    return (mo_isa_t)(isa == UNPROBED ? probe() : isa);
}

mo_status_t mo_cpu_set_isa(mo_isa_t isa) {
    if (isa != MO_ISA_SCALAR && isa != best_isa())
        return MO_FAIL(MO_UNSUPPORTED, "this CPU cannot run instruction set %d", (int)isa);
    atomic_store(&current_isa, (int)isa);
    return MO_OK;
}
