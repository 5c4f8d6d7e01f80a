/* Running under the default floating-point mode, whatever the caller's: to nearest, with
 * subnormals and no traps. Leaving restores the caller's mode and exception flags. */
#ifndef MO_BASE_FPMODE_H
#define MO_BASE_FPMODE_H

#if defined(__x86_64__)
/* fesetenv would also reload the x87 unit, which takes longer than a small reorder. */
typedef unsigned mo_fpmode_t;

static inline void mo_fpmode_leave(const mo_fpmode_t *saved) {
    __asm__ volatile("ldmxcsr %0" : : "m"(*saved) : "memory");
}

static inline void mo_fpmode_enter(mo_fpmode_t *saved) {
    const mo_fpmode_t standard = 0x1F80, exception_flags = 0x3F;
    __asm__ volatile("stmxcsr %0" : "=m"(*saved) : : "memory");
    if ((*saved & ~exception_flags) != standard)
        mo_fpmode_leave(&standard);
}
#else
#include <fenv.h>

typedef fenv_t mo_fpmode_t;

static inline void mo_fpmode_leave(const mo_fpmode_t *saved) {
    fesetenv(saved);
}

static inline void mo_fpmode_enter(mo_fpmode_t *saved) {
    fegetenv(saved);
    fesetenv(FE_DFL_ENV);
}
#endif

#endif
